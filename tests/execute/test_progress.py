from gpubench.execute.progress import Display, TimeLeft
from gpubench.plan.jobs import pending_groups
from gpubench.results.schema import Trial
from tests.toys import Toy, job


def test_time_left_counts_down_and_learns_each_case():
    slow, fast = job(Toy("slow")), job(Toy("fast"))
    now = [0.0]
    left = TimeLeft(pending_groups([slow, fast], 3), lambda: now[0])
    assert left.seconds() is None
    now[0] = 12
    left.finished(Trial(slow.case, 0, "ok", fit_seconds=9, predict_seconds=1))
    assert left.seconds() == 2 * 10 + (2 + 3 * 10)
    now[0] = 15
    left.finished(Trial(fast.case, 0, "ok", fit_seconds=1, predict_seconds=0))
    now[0] = 20
    assert left.seconds() == 2 * 10 + 2 * 1 - 5
    left.finished(Trial(slow.case, 1, "timeout"))
    assert (left.trials, left.seconds()) == (2, 2)


def test_a_terminal_gets_bars_and_users_text_stays_text(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "160")
    mine = job(Toy(), model="[/b]:cat:{0}\x1b]0;title\x07")
    with Display(pending_groups([mine], 2)) as display:
        display.stage(mine.case, "trial 1 of 2")
        display.progress(1, 4)
        display.finished(Trial(mine.case, 0, "ok", fit_seconds=90, predict_seconds=1))
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "[1/2] [/b]:cat:{0} ]0;title , toy on cpu, 1,000 rows: fit 90 s" in printed.err
    assert "trial 1 of 2" in printed.err
    assert "about 0:01:31 left" in printed.err
    assert "\x07" not in printed.err

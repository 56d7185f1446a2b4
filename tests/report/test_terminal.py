import io

import pytest
from rich.console import Console

from gpubench.report import text
from gpubench.report.html.sections import ranking
from gpubench.report.merge import merge
from gpubench.report.terminal.summary import print_summary
from gpubench.results.schema import Trial
from tests.analysis.synthetic import case, record, trials, wrong_on


def printed(*cases):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_summary(merge([record(*cases)])[0], Console(file=stream, width=80))
    stream.seek(0)
    return [" ".join(line.split()) for line in stream]


def test_a_full_run_fits_80_ascii_columns_with_no_figure_split():
    def svm(*engine):
        return case("svm-reconstructed", *engine, family="svm")

    costs = {"train_accuracy": 1.0, "peak_host_bytes": 4e8, "latency_p50_seconds": 2e-4}
    lines = printed(
        trials(svm("sklearn"), (200, 210, 205), **costs),
        trials(svm("sklearnex"), (20, 21, 20), **costs),
        trials(svm("native", "cuda"), (2, 2.1, 2.05), energy_joules=55.0, **costs),
    )
    assert "sklearn/cpu 100.00 97.00 (96.6-97.4) 205 s 8% 20.5 s 8%" in lines
    assert "sklearnex/cpu sklearn/cpu 10.2x (9.73-10.5) 10.2x (9.73-10.5) pass" in lines
    assert "native/cuda sklearnex/cpu 9.76x (9.52-10.3) 9.76x (9.52-10.3) pass" in lines
    assert "svm-reconstructed native/cuda 400 MB 55.0 J" in lines
    assert "Always answering the majority class scores 10.00%." in lines
    assert not any("peak GPU" in line for line in lines)


def test_a_wrong_case_shows_no_speedup_and_an_undecided_one_its_label():
    lines = printed(
        trials(case(backend="sklearn"), [2.0]),
        trials(case(backend="wrong"), [1.0], predictions=[wrong_on(slice(900))]),
        trials(case(backend="close"), [1.0], predictions=[wrong_on(slice(350))]),
    )
    assert "rf wrong/cpu sklearn/cpu - - FAIL" in lines
    assert "rf close/cpu sklearn/cpu 2.00x 2.00x unchecked" in lines
    assert "Too few repeats for intervals on times: they need 3." in lines
    assert "With one repeat, an accuracy's interval leaves out the luck of the seed." in lines


def test_users_text_is_never_markup_or_a_control_sequence():
    name = "[/b]:smile:\N{DEGREE SIGN}"
    output = "\n".join(printed([Trial(case(name), 0, "failed", "[red]boom\x1b[2J")]))
    assert r"- [/b]:smile:\xb0 native/cpu: failed: [red]boom\x1b[2J" in output


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (1234.5, "1,234 s"),
        (9.996, "10.0 s"),
        (0.9996, "1.00 s"),
        (0.0123, "12.3 ms"),
        (5e-7, "0.500 us"),
    ],
)
def test_times_keep_three_digits_across_units(value, shown):
    assert text.seconds(value) == shown


def test_the_terminal_and_the_page_give_the_same_lead_over_all_the_seeds():
    # The first repeat alone would make the forest's lead look certain.
    forests = [wrong_on(slice(errors)) for errors in (200, 330, 340)]
    cases = [
        trials(case("bp"), predictions=[wrong_on(slice(900))] * 3),
        trials(case(), predictions=forests),
        *(trials(case("svm", backend)) for backend in ("native", "sklearn")),
    ]
    card = ranking.answer(merge([record(*cases)]))[0].cards[0]
    sentence = card.detail.removeprefix("Fits in 1.00 s. ")
    assert sentence.startswith("rf leads svm by +0.10 points (-")
    assert sentence.endswith("which may be chance.")
    assert sentence in " ".join(printed(*cases))


def test_a_model_does_not_lead_itself_at_another_size():
    lines = printed(trials(case()), trials(case(n_train=50)))
    assert not any("leads" in line for line in lines)

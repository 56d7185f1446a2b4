"""The answer of `choose` in words, alike in the terminal and on the page."""

from collections.abc import Sequence

from gpubench.analysis.choice import Choice
from gpubench.analysis.summary import Row
from gpubench.report import text


def model_name(row: Row) -> str:
    return row.label.replace(", tuned", "").replace(" tuned", "")


def sentences(choice: Choice) -> list[str]:
    best, metric = choice.best, choice.best.metric
    if not choice.beats_chance:
        return [
            f"Nothing beats chance: no model's {metric.in_words} is shown to be better than the "
            f"{choice.chance:.3f} of answers that ignore the rows."
        ]
    lines = [f"Best: {_described(best)}"]
    if choice.fastest is not best:
        lines.append(f"Fastest that cannot be told from it: {_described(choice.fastest)}")
    elif len(choice.ranked) > 1:
        lines.append("Every model that fits sooner is shown to be worse.")
    return lines


def _described(row: Row) -> str:
    place = f"{model_name(row)} on {row.case.backend}, {row.case.device}"
    return f"{place}, with {settings_in_words(row)}." if row.tuned else f"{place}."


def settings_in_words(row: Row) -> str:
    """Those that did best in its searches, over all the folds."""
    settings = (row.tuned or {}).get("params", {})
    spelt = ", ".join(f"{name}={_spelt(value)}" for name, value in settings.items())
    return spelt or "no setting left to tune"


def _spelt(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).replace(" ", "")


def caveats(rows: Sequence[Row], choice: Choice | None) -> list[str]:
    """Which models were left out or searched on fewer rows, and which libraries did not run."""
    ranked = {row.label: row for row in choice.ranked} if choice else {}
    found = []
    for row in rows:
        name, reason = model_name(row), " ".join((row.reason or "").split())
        if row.label not in ranked:
            reason = (row.why_no_score or "") if row.status == "ok" else reason
            found.append(f"{name} is left out: {reason}.")
        elif row.status != "ok":
            found.append(f"{name} on {row.engine}: {text.status(row.status)}: {reason}.")
        elif row.parity and row.parity.verdict == "fail":
            found.append(f"{name} on {row.engine} fails parity with {row.parity.reference}.")
        elif row is ranked[row.label]:
            found += [f"{name} {remark}" for remark in tuning_remarks(row)]
    return list(dict.fromkeys(line.replace("..", ".") for line in found))


def tuning_remarks(row: Row) -> list[str]:
    """Each follows the name of the case."""
    tuned, remarks = row.tuned or {}, []
    if tuned.get("rows"):
        remarks.append(f"was tuned on {tuned['rows']:,} rows a fit, to keep to the --budget.")
    if failed := tuned.get("failed_fits"):
        total, reason = failed + tuned["fits"], " ".join(str(tuned["failure"]).split())
        remarks.append(f"lost {failed:,} of its search's {total:,} fits: {reason}")
    return remarks

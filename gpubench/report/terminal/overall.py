"""The answer over several data sets, for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from gpubench.report import text
from gpubench.report.overall import RULE, DataScores, Overall, omissions, verdict
from gpubench.report.terminal.printing import print_heading, print_line, print_notes, print_table

_FIGURE_WIDTH = len("*100.00%")
_GAP = 2


def print_overall(answer: Overall, console: Console) -> None:
    print_heading(console, "All data sets")
    _print_scores(answer, console)
    lines = [
        [
            model.name,
            f"{model.mean_rank:.2f}",
            str(model.wins),
            text.ABSENT if model.mean_score is None else answer.figure(model.mean_score),
            text.seconds(model.fit_seconds),
            text.seconds(model.predict_seconds),
        ]
        for model in answer.ranked_models
    ]
    header = ["model", "mean rank", "wins", "mean score", "fit", "predict"]
    print_table(console, "Ranks and times", header, lines)
    if lines:
        print_line(console, RULE)
    console.print()
    for sentence in verdict(answer):
        print_line(console, sentence)
    print_notes(console, omissions(answer))


def _print_scores(answer: Overall, console: Console) -> None:
    metrics = {data.metric.in_words for data in answer.data_sets}
    title = f"Test {min(metrics) if len(metrics) == 1 else 'scores'} by data set (* is best)"
    header = ["data set", "metric"][: 1 if len(metrics) == 1 else 2]
    labels = [[data.name, data.metric.in_words][: len(header)] for data in answer.data_sets]
    taken = sum(max(map(len, column)) + _GAP for column in zip(header, *labels, strict=True))
    for models in _side_by_side(answer.models, max(console.width - taken, console.width // 2)):
        lines = [
            [*label, *(_cell(answer, data, model) for model in models)]
            for label, data in zip(labels, answer.data_sets, strict=True)
        ]
        print_table(console, title, [*header, *map(text.printable, models)], lines, len(header))


def _side_by_side(models: Sequence[str], width: int) -> Iterator[list[str]]:
    """As many models as fit in `width`, then the next ones, for a table each."""
    shown: list[str] = []
    for model in models:
        if shown and sum(max(len(m), _FIGURE_WIDTH) + _GAP for m in (*shown, model)) > width:
            yield shown
            shown = []
        shown.append(model)
    yield shown


def _cell(answer: Overall, data: DataScores, model: str) -> str:
    if model not in data.models:
        return data.absent.get(model, text.ABSENT)
    return ("*" if model in data.winners else "") + answer.figure(data.models[model].score.value)

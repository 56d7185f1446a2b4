"""Where each model goes wrong: its confusion matrix, its scores by class, and the images."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from gpubench.analysis.metrics import ACCURACY, class_counts
from gpubench.protocol import Array
from gpubench.report import mistakes
from gpubench.report.html.charts import ConfusionChart
from gpubench.report.html.document import FEW_CLASSES, Block, Errors, Text, WrongImage
from gpubench.report.html.sections import columns
from gpubench.report.merge import Finished, Run, at_full_size, finished
from gpubench.report.standings import best_of_each_model
from gpubench.report.table import Cell, Column, Table

_MAX_MODELS = 6
_MAX_CLASSES = 100
_SCORES = (
    Column("Class"),
    columns.count("Rows"),
    columns.accuracy("Precision"),
    columns.accuracy("Recall"),
    columns.accuracy("F1"),
)


def mistakes_by_model(runs: Sequence[Run]) -> list[Block]:
    best = best_of_each_model(at_full_size(finished(runs)))
    if not best:
        return []
    # A case shows only its own run's images: another run on the same data may not have asked.
    images = {run: mistakes.read(run.record, run.thumbnails) for run in runs}
    scope = "each model" if len(best) <= _MAX_MODELS else f"the {_MAX_MODELS} best models"
    which = "most accurate" if runs[0].metric is ACCURACY else "best"
    note = f"The {which} case of {scope}, on its first seed."
    if runs[0].record.info.data.image_shape and not any(images.values()):
        note += " Images of your own data are kept and shown only with --thumbnails."
    shown = (
        _errors(case, images[case.run], folded=case is not best[0]) for case in best[:_MAX_MODELS]
    )
    return [Text(note), *shown]


def _errors(case: Finished, images: Mapping[int, Array], folded: bool) -> Errors:
    data = case.run.record.info.data
    truth, predicted, classes = data.y_test, case.row.predictions[0], data.classes
    wrong = truth != predicted
    # Past the limit, the classes with the most mistakes stand for the rest.
    by_mistakes = np.argsort(-np.bincount(truth[wrong], minlength=len(classes)), kind="stable")
    shown = np.sort(by_mistakes[:_MAX_CLASSES])
    counts = np.array([_tally(predicted[truth == index], len(classes))[shown] for index in shown])
    summary = f"{int(wrong.sum()):,} of {len(truth):,} test rows are wrong."
    if wrong.any():
        pairs = Counter(zip(truth[wrong].tolist(), predicted[wrong].tolist(), strict=True))
        commonest = (
            f"{classes[true]} as {classes[taken]} ({count:,})"
            for (true, taken), count in pairs.most_common(3)
        )
        summary += f" Most often: {', '.join(commonest)}."
    if len(shown) < len(classes):
        summary += f" The matrix shows the {len(shown)} classes with the most mistakes."
    if len(classes) > FEW_CLASSES:
        summary += " The table lists the weakest classes first."
    model = case.row.case.model
    chart = ConfusionChart(
        f"confusion-{model}",
        f"Mistakes of {case.name}",
        [classes[index] for index in shown],
        counts - np.diag(counts.diagonal()),
    )
    pictures = [
        WrongImage(pixels, classes[truth[row]], classes[predicted[row]])
        for row, pixels in images.items()
        if wrong[row]
    ]
    scores = Table(f"class-scores-{model}", _SCORES, _scores(truth, predicted, classes))
    return Errors(case.name, summary, counts, chart, scores, pictures[: mistakes.PER_CASE], folded)


def _scores(truth: Array, predicted: Array, classes: Sequence[str]) -> Sequence[Sequence[Cell]]:
    """Precision, recall and F1. One with nothing to divide by is absent."""
    hits, actual, claimed = (n.tolist() for n in class_counts(truth, predicted, len(classes)))
    scores = [
        (name, rows, _share(hit, said), _share(hit, rows), _share(2 * hit, rows + said))
        for name, hit, rows, said in zip(classes, hits, actual, claimed, strict=True)
    ]
    if len(classes) > FEW_CLASSES:
        scores.sort(key=lambda row: 1 if row[-1] is None else row[-1])
    return scores


def _tally(labels: Array, n_classes: int) -> Array:
    return np.bincount(labels, minlength=n_classes)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None

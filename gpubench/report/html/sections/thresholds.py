"""What each model trades as the threshold on its scores moves: ROC and precision-recall curves."""

from collections.abc import Callable, Sequence

from gpubench.analysis.metrics import ACCURACY, AVERAGE_PRECISION, ROC_AUC, Metric
from gpubench.analysis.threshold_curves import POINTS, precision_recall_curve, roc_curve
from gpubench.protocol import Array
from gpubench.report import text
from gpubench.report.html.charts import Plot, Scale, Series
from gpubench.report.html.document import Block, Figures, Text
from gpubench.report.html.sections.curves import best_few
from gpubench.report.merge import Finished, Run, at_full_size, finished
from gpubench.report.standings import MERIT, best_of_each_model


def roc_and_precision_recall(runs: Sequence[Run]) -> list[Block]:
    classes = runs[0].record.info.data.classes
    if runs[0].metric is ACCURACY and len(classes) != 2:
        return []
    best = best_of_each_model(at_full_size(finished(runs)))
    scored = [case for case in best if case.row.metrics.values[ROC_AUC.name] is not None]
    if not scored:
        return []
    shown, remark = best_few(scored, MERIT)
    roc = Plot(
        "roc-curves",
        f"ROC curves, with their AUC{remark}",
        Scale("False positive rate", ceiling=1),
        Scale("True positive rate", ceiling=1),
        _series(shown, roc_curve, ROC_AUC),
    )
    precision_recall = Plot(
        "precision-recall-curves",
        f"Precision-recall, with average precision{remark}",
        Scale("Recall", ceiling=1),
        Scale("Precision", ceiling=1),
        _series(shown, precision_recall_curve, AVERAGE_PRECISION),
    )
    subject = (
        f"The positive class is {classes[1]}."
        if len(classes) == 2
        else "Each curve is the mean over the classes, each against the rest."
    )
    note = (
        "The best case of each model, on its first seed; the figures in brackets are means over "
        f"all seeds. {subject} Higher is better, and a guess has the diagonal as its ROC curve."
    )
    return [Text(note), Figures([roc, precision_recall])]


def _series(
    cases: Sequence[Finished], curve: Callable[[Array, Array], Array], area: Metric
) -> list[Series]:
    return [
        Series(
            f"{case.name} ({text.score(case.row.metrics.values[area.name], area)})",
            POINTS.tolist(),
            curve(case.row.truth, case.row.answers(area)[0]).tolist(),
            style,
        )
        for style, case in enumerate(cases)
    ]

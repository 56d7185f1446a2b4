"""The sections of a report, in order. Each gives no blocks where the runs have nothing for it."""

from collections.abc import Callable, Mapping, Sequence

from gpubench.report import text
from gpubench.report.data_notes import data_notes, training_sizes
from gpubench.report.html.document import Block, PagePart, Section
from gpubench.report.html.sections import (
    curves,
    errors,
    measurements,
    ranking,
    reproduction,
    setup,
    thresholds,
)
from gpubench.report.merge import Run, by_data

_SECTIONS: Mapping[str, Callable[[Sequence[Run]], Sequence[Block]]] = {
    "The answer": ranking.answer,
    "The paper's Table 1 beside ours": reproduction.table_1,
    "The paper's claims": reproduction.claims,
    "{metric} against time": ranking.trade_off,
    "All cases": measurements.all_cases,
    "Speed-ups": measurements.speedups,
    "Time to accuracy": measurements.time_to_accuracy,
    "Loss and accuracy by epoch": curves.by_epoch,
    "Learning and scaling curves": curves.scaling,
    "ROC and precision-recall curves": thresholds.roc_and_precision_recall,
    "Mistakes": errors.mistakes_by_model,
    "Memory and other costs": measurements.costs,
    "Failures and warnings": measurements.failures,
    "Environment": setup.environment,
}


def build(runs: Sequence[Run]) -> list[PagePart]:
    return [_part(same) for same in by_data(runs)]


def _part(runs: Sequence[Run]) -> PagePart:
    info = runs[0].record.info
    sizes = [size for run in runs for size in training_sizes(run.record)]
    metric = text.capitalized(runs[0].metric.in_words)
    sections = [
        Section(title.format(metric=metric), blocks)
        for title, make in _SECTIONS.items()
        if (blocks := make(runs))
    ]
    warnings = dict.fromkeys(warning for run in runs for warning in setup.warnings(run))
    notes = [note for note in data_notes(info, sizes) if note not in warnings]
    return PagePart(info.data.name, [*notes, *map(setup.hardware, runs)], list(warnings), sections)

"""Makes one trial of the fits of its folds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np

from gpubench.results.schema import Trial
from gpubench.results.scores import Scores

_COMBINED: dict[str, Callable[[Any], Any]] = {
    "fit_seconds": median,
    "predict_seconds": median,
    "transfer_seconds": median,
    "energy_joules": median,
    "seconds_to_target": median,
    "peak_host_bytes": max,
    "peak_gpu_bytes": max,
    "predictions": np.concatenate,
}


def joined(folds: Sequence[Trial]) -> Trial:
    """What is measured once a case, and a network's history, are the first fold's."""
    fields: dict[str, Any] = {}
    for name, combine in _COMBINED.items():
        values = [getattr(fold, name) for fold in folds]
        fields[name] = None if any(value is None for value in values) else combine(values)
    kept = [fold.scores for fold in folds if fold.scores]
    scores = None
    if len(kept) == len(folds):
        columns = [each.read() for each in kept]
        scores = Scores.packed(kept[0].kind, np.concatenate(columns))
    return replace(
        folds[0],
        **fields,
        fold_seconds=[(fold.fit_seconds or 0.0, fold.predict_seconds or 0.0) for fold in folds],
        scores=scores,
        why_no_scores=next(filter(None, (fold.why_no_scores for fold in folds)), None),
        fallback=next(filter(None, (fold.fallback for fold in folds)), None),
        noise=list(dict.fromkeys(cause for fold in folds for cause in fold.noise)),
    )

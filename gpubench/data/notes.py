"""What `load` tells the user of the data. It names columns, and never the values in them."""

import numpy as np

from gpubench.data import scaling
from gpubench.data.encoders import OneHot
from gpubench.data.part import Part, spelt_shape
from gpubench.data.preparation import Preparation
from gpubench.data.schema import Kind
from gpubench.data.split import Split
from gpubench.data.wording import MOST_NAMED, quoted, some
from gpubench.protocol import ImageShape

_TITLES = {
    Kind.NUMBER: "Numbers",
    Kind.BOOLEAN: "Booleans",
    Kind.DATE: "Dates",
    Kind.CATEGORY: "Categories (levels)",
}


def summary(
    train: Part, test: Part, split: Split, shape: ImageShape | None, preparation: Preparation
) -> str:
    features, columns = len(preparation.feature_names), preparation.cell_columns
    facts = [
        f"{len(train.y.codes):,} training and {len(test.y.codes):,} test rows{split.note}",
        f"{features:,} features" + (f" from {columns:,} columns" if features != columns else ""),
        f"{len(train.y.present):,} classes",
        *([f"label column {train.label_column}"] if train.label_column else []),
        f"{spelt_shape(shape)} images" if shape else "not images",
        scaling.DESCRIPTIONS[preparation.scaler.scale],
    ]
    return f"{', '.join(facts)}."


def column_notes(train: Part, test: Part, preparation: Preparation) -> list[str]:
    """A line for each kind of column, unless all are numbers, and a line for the gaps."""
    schema = preparation.schema
    names = schema.feature_names if schema else preparation.feature_names
    by_kind: dict[Kind, list[str]] = {kind: [] for kind in _TITLES}
    for at, feature in enumerate(schema.features if schema else ()):
        category = preparation.categories.get(at)
        by_kind[feature.kind].append(quoted(names[at]) + (_levels(category) if category else ""))
    lines = {_TITLES[kind]: columns for kind, columns in by_kind.items() if columns}
    if len(by_kind[Kind.NUMBER]) == preparation.cell_columns:
        lines = {}
    gaps = _gaps(train) + _gaps(test)
    if gaps.any():
        lines["Gaps (rows)"] = [f"{quoted(names[at])} ({gaps[at]:,})" for at in gaps.nonzero()[0]]
    return [f"{title}: {some(columns, MOST_NAMED)}." for title, columns in lines.items()]


def _levels(category: OneHot) -> str:
    kept = f"the {len(category.levels)} commonest of " if category.pools else ""
    return f" ({kept}{category.seen:,})"


def _gaps(part: Part) -> np.ndarray:
    x = part.x
    if isinstance(x, np.ndarray) and x.dtype.kind == "f" and (gaps := np.isnan(x)).any():
        return np.bincount(np.flatnonzero(gaps) % x.shape[1], minlength=x.shape[1])
    return np.zeros(x.shape[1], np.intp)

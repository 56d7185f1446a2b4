"""Finds the training table's columns in another table: by name, or else by position."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpubench.data.schema import Feature, Schema
from gpubench.data.tables.table import SourceTable
from gpubench.data.wording import fold, listed
from gpubench.errors import InputError


def places_in_test(
    test: SourceTable, schema: Schema, test_label: int | None, train_origin: str
) -> dict[int, int]:
    """Where each training column stands in `test`, if it is there.

    `test_label` is given where labels came beside a frame, with no name that the sides share.
    """
    place = {} if test_label is None else {schema.label: test_label}
    here = [at for at in range(len(schema.names)) if at not in place]
    there = [at for at in range(len(test.names)) if at not in place.values()]
    if test.has_header and schema.has_header:
        place |= _by_name({schema.names[at]: at for at in here}, test, there)
    elif len(here) == len(there):
        place |= dict(zip(here, there, strict=True))
    else:
        raise InputError(
            f"{test.origin} has {len(test.names):,} columns and {train_origin} has "
            f"{len(schema.names):,}. Without a header they must be the same, label included."
        )
    if schema.label not in place:
        raise InputError(
            f"{test.origin} has no label column {schema.names[schema.label]!r}. A file without "
            "labels, such as Kaggle's test.csv, cannot be scored: leave out --test-data, and "
            "the training file is split."
        )
    return place


def places_in_new_rows(rows: SourceTable, schema: Schema) -> dict[int, int]:
    """Where each feature stands in `rows`, which may lack the label and the unused columns."""
    features = sorted(feature.position for feature in schema.features)
    if rows.has_header and schema.has_header:
        return _by_name({schema.names[at]: at for at in features}, rows, range(len(rows.names)))
    every = list(range(len(schema.names)))
    for columns in (features, [at for at in every if at != schema.label], every):
        if len(columns) == len(rows.names):
            return {at: place for place, at in enumerate(columns)}
    raise InputError(
        f"{rows.origin} has {len(rows.names):,} columns. Without names, give the "
        f"{len(features):,} that are features, or all {len(every):,}, in the table's order."
    )


def require(
    place: Mapping[int, int], needed: Sequence[int], schema: Schema, table: SourceTable
) -> None:
    if missing := [schema.names[at] for at in needed if at not in place]:
        raise InputError(
            f"{table.origin} lacks columns of the training data: {listed(missing)}. "
            "Add them, or leave them out with --drop."
        )


def moved(schema: Schema, place: Mapping[int, int], table: SourceTable) -> list[Feature]:
    """The schema's features, each at its position in `table`."""
    require(place, [feature.position for feature in schema.features], schema, table)
    return [replace(feature, position=place[feature.position]) for feature in schema.features]


def _by_name(
    wanted: Mapping[str, int], table: SourceTable, columns: Sequence[int]
) -> dict[int, int]:
    exact = {table.names[at]: at for at in columns}
    folded = {fold(name): at for name, at in exact.items() if name not in wanted}
    found = {at: exact.get(name, folded.get(fold(name))) for name, at in wanted.items()}
    return {at: other for at, other in found.items() if other is not None}

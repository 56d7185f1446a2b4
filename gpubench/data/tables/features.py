"""From tables to features and labels. The training table decides what each column is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpubench.data import limits
from gpubench.data.choices import TableChoices
from gpubench.data.labels import Coded, check_classes, check_strays, clean_labels, text_labels
from gpubench.data.part import Part, Unstacked
from gpubench.data.schema import Feature, Kind, Schema
from gpubench.data.tables import matching
from gpubench.data.tables.cells import levels_of, read_cells
from gpubench.data.tables.footers import is_summary_word
from gpubench.data.tables.kinds import kind_of
from gpubench.data.tables.leaks import LabelCopies, is_named_like_a_key
from gpubench.data.tables.raw import RawRows, typed
from gpubench.data.tables.roles import Roles, assign_roles, with_categories
from gpubench.data.tables.table import SourceTable
from gpubench.data.wording import fold, listed
from gpubench.errors import InputError
from gpubench.protocol import Array


def from_tables(tables: Sequence[SourceTable], choices: TableChoices) -> list[Part]:
    if choices.label is not None and all(table.label is not None for table in tables):
        raise InputError("The labels are given beside the frame, so leave out `label`.")
    train = with_categories(tables[0], choices.categorical)
    roles = assign_roles(train, choices)
    part = _training_part(train, roles, choices)
    assert part.schema is not None
    return [part, *(_test_part(test, train, roles, part.schema, choices) for test in tables[1:])]


def cells_of_new_rows(rows: SourceTable, schema: Schema) -> Array:
    features = matching.moved(schema, matching.places_in_new_rows(rows, schema), rows)
    return Unstacked(read_cells(rows, features, TableChoices())[1])[:]


def _training_part(table: SourceTable, roles: Roles, choices: TableChoices) -> Part:
    limits.check_shape(table.rows, len(roles.features), table.origin)
    y = _labels(table, roles.label)
    _check_first_row(table, y)
    check_classes(y, table.origin)
    features = [
        Feature(at, kind, levels=levels_of(table.columns[at]) if kind is Kind.CATEGORY else ())
        for at, kind in roles.features.items()
    ]
    features, cells = read_cells(table, features, choices)
    if not roles.pixel_names:
        _refuse_label_copies(table, roles, y, cells)
    schema = Schema(table.names, table.has_header, roles.label, features)
    place = {at: at for at in range(len(table.names))}
    part = _part(table, place, roles, schema, y, cells)
    return replace(part, notes=(*table.notes, *roles.notes))


def _test_part(
    test: SourceTable, train: SourceTable, roles: Roles, schema: Schema, choices: TableChoices
) -> Part:
    label = test.label
    if label is None and train.label is not None:
        label = assign_roles(test, choices).label
    place = matching.places_in_test(test, schema, label, train.origin)
    matching.require(place, [] if roles.group is None else [roles.group], schema, test)
    limits.check_shape(test.rows, len(roles.features), test.origin)
    _, cells = read_cells(test, matching.moved(schema, place, test), choices)
    # Whatever made classes of the training labels holds for these too, however few they are.
    y = _labels(test, place[roles.label], kind_of(train.columns[roles.label]) is Kind.NUMBER)
    extra = [test.names[at] for at in sorted(set(range(len(test.names))) - set(place.values()))]
    notes = [f"Only in the test data, so not used: {listed(extra)}."] if extra else []
    return replace(_part(test, place, roles, schema, y, cells), notes=(*test.notes, *notes))


def _part(
    table: SourceTable,
    place: Mapping[int, int],
    roles: Roles,
    schema: Schema,
    y: Coded,
    cells: Sequence[Array],
) -> Part:
    raw = {at: table.columns[place[at]] for at in roles.free_text if at in place}
    for (at, kind), values in zip(roles.features.items(), cells, strict=True):
        raw[at] = typed(table.columns[place[at]], kind, values)
    name = table.names[place[roles.label]]
    label = repr(name) if table.has_header else name
    return Part(
        table.origin,
        Unstacked(cells),
        y,
        image_shape=roles.image_shape,
        pixel_names=roles.pixel_names,
        schema=schema,
        raw=RawRows({schema.names[at]: raw[at] for at in sorted(raw)}, np.arange(table.rows)),
        label_column=label if table.label is None else None,
        groups=None if roles.group is None else _groups(table, place[roles.group]),
    )


def _labels(table: SourceTable, at: int, is_categorical: bool = False) -> Coded:
    def locate(row: int) -> str:
        return table.place(row, at)

    column = table.columns[at]
    if column.values.dtype.kind == "M" or (column.is_categorical and column.values.dtype != bool):
        column = column.as_text()
    if not column.is_text:
        return clean_labels(column.values, locate)
    texts = column.texts.to_pylist()
    if column.is_any_of({"true", "false"}).all():
        texts = [text.capitalize() for text in texts]
    y = text_labels(texts, column.values, locate, is_categorical or column.is_categorical)
    if is_summary_word(last := column.cell(-1)) and y.counts[y.codes[-1]] == 1:
        raise InputError(f"{table.locate(table.rows - 1)} is a row of {last!r}. Remove it.")
    try:
        check_strays(y, locate)
    except InputError as error:
        raise InputError(f"{error}{table.header_hint(int(y.counts[y.codes[0]] > 1))}") from None
    return y


def _groups(table: SourceTable, at: int) -> Coded:
    column = table.columns[at]
    if column.is_text and not np.isnan(values := column.rough_numbers).any():
        # Beyond 2^53, floats would merge neighbouring keys.
        column = replace(column, values=values, texts=None) if values.max() < 2**53 else column
    if column.is_text:
        empty = column.is_any_of({""})[column.values]
    else:
        empty = column.values != column.values
    if empty.any():
        raise InputError(
            f"{table.place(int(empty.argmax()), at)}: the group is missing. Fill it in or remove "
            "the row."
        )
    if column.is_text:
        return Coded.of(np.array([fold(text) for text in column.texts.to_pylist()]), column.values)
    return Coded.of(*np.unique(column.values, return_inverse=True))


def _refuse_label_copies(
    table: SourceTable, roles: Roles, y: Coded, cells: Sequence[Array]
) -> None:
    copies = LabelCopies(y)
    found = [
        table.names[at]
        for (at, kind), values in zip(roles.features.items(), cells, strict=True)
        if at not in roles.kept
        and copies.restates(values, kind is Kind.CATEGORY or is_named_like_a_key(table.names[at]))
    ]
    if found:
        names = ",".join(found)
        raise InputError(
            f"{table.origin}: the label can be read off the column(s) {listed(found)}, so every "
            f"model would look perfect. If they restate it, say --drop {names!r}. For a key, such "
            f"as a patient's number, use --group. To learn from them anyway, say --keep {names!r}."
        )


def _check_first_row(table: SourceTable, y: Coded) -> None:
    """A header such as `species,400,410` passes for data, but its label never recurs."""
    if not table.header_hint(0) or y.names.dtype.kind != "U" or len(y.names) < 3:
        return
    if np.flatnonzero(y.counts == 1).tolist() == [y.codes[0]]:
        raise InputError(
            f"{table.locate(0)} is either a header or the only row of class "
            f"{str(y.names[y.codes[0]])!r}. Say --header or --no-header."
        )

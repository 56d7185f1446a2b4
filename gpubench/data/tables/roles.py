"""What each column of a table is for: the label, a group, a feature, or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from gpubench.data.choices import TableChoices
from gpubench.data.schema import Kind
from gpubench.data.tables.kinds import kind_of
from gpubench.data.tables.label_column import find_label
from gpubench.data.tables.leaks import is_identifier, is_named_like_a_key
from gpubench.data.tables.pixels import is_pixel, pixel_order
from gpubench.data.tables.table import SourceTable
from gpubench.data.wording import MOST_NAMED, fold, listed
from gpubench.errors import InputError
from gpubench.protocol import ImageShape


@dataclass(frozen=True)
class Roles:
    label: int
    group: int | None
    features: Mapping[int, Kind]
    """By column. Pixels stand in the order of their names."""
    free_text: Sequence[int]
    """No features of ours, but a user's own pipeline may know what to do with them."""
    kept: Sequence[int]
    """The features that the user has vouched for."""
    pixel_names: bool
    image_shape: ImageShape | None
    notes: Sequence[str]


def with_categories(table: SourceTable, names: Sequence[str]) -> SourceTable:
    chosen = {_column(table, name, "--categorical") for name in names}
    columns = [
        replace(column, is_categorical=True) if at in chosen else column
        for at, column in enumerate(table.columns)
    ]
    return replace(table, columns=columns)


def assign_roles(table: SourceTable, choices: TableChoices) -> Roles:
    dropped = {_column(table, name, "--drop") for name in choices.drop}
    kept = {_column(table, name, "--keep") for name in choices.keep}
    group = None if choices.group is None else _column(table, choices.group, "--group")
    label = table.label
    if label is None and choices.label is not None and not _is_end_word(table, choices.label):
        label = _column(table, choices.label, "--label")
    if label is not None and label in {*dropped, group}:
        raise InputError(f"{table.names[label]!r} is the label, so not for --drop or --group.")
    for at in kept & {*dropped, group}:
        raise InputError(f"{table.names[at]!r} is for --keep, so not for --drop or --group.")
    wanted = kept | {_column(table, name, "--categorical") for name in choices.categorical}

    kinds = [kind_of(column) for column in table.columns]
    kinds = [
        Kind.CATEGORY if kind is Kind.FREE_TEXT and at in kept else kind
        for at, kind in enumerate(kinds)
    ]
    free = [at for at in range(len(kinds)) if at not in {*dropped, group, label}]
    doubted = (at for at in free if at not in wanted and not is_pixel(table.names[at]))
    ids = {
        at for at in doubted if kinds[at] is not Kind.EMPTY and is_identifier(table, at, kinds[at])
    }
    empty = [at for at in free if kinds[at] is Kind.EMPTY]
    texts = [at for at in free if kinds[at] is Kind.FREE_TEXT and at not in ids]
    unused = {*ids, *empty, *texts}
    free = [at for at in free if at not in unused]
    if label is None and free:
        ends = {"first": free[0], "last": free[-1]}
        label = ends[fold(choices.label)] if choices.label else find_label(table, free, kinds)
        free.remove(label)

    keys = [at for at in free if is_named_like_a_key(table.names[at])]
    lines = {
        "Not features, as they number the rows: {}.": sorted(ids),
        "Not features, as they are free text or differ in most rows: {}.": texts,
        "Not features, as they are empty or hold one word: {}.": empty,
        "Dropped: {}.": sorted(dropped),
        "Features named like keys (see --group and --drop): {}.": keys,
    }
    notes = [
        line.format(listed([table.names[at] for at in columns], MOST_NAMED))
        for line, columns in lines.items()
        if columns
    ]
    if label is None or not free:
        why = " ".join([*notes, "See --keep."]) if notes else "If it has, give --delimiter."
        raise InputError(
            f"{table.origin} needs a column of labels and at least one of features. {why}"
        )
    pixels = pixel_order({at: table.names[at] for at in free})
    order, shape = pixels or (free, None)
    features = {at: kinds[at] for at in order}
    return Roles(label, group, features, texts, sorted(kept), pixels is not None, shape, notes)


def _is_end_word(table: SourceTable, name: str) -> bool:
    return fold(name) in ("first", "last") and table.find(name) is None


def _column(table: SourceTable, name: str, option: str) -> int:
    """By name, or else by number from 1."""
    if (at := table.find(name)) is not None:
        return at
    if name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    if not table.has_header:
        raise InputError(
            f"{table.origin} has no header, so {option} takes a column's number, "
            f"from 1 to {len(table.names)}, not {name!r}.{table.header_hint(0)}"
        )
    nearest = get_close_matches(name, table.names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It has {listed(table.names)}."
    raise InputError(f"{option}: {table.origin} has no column {name!r}. {hint}")

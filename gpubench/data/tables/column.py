"""A column's cells, and the ways in which its text can be read.

Text is held once for each distinct cell, so whatever is asked of it costs little on a long table.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpubench.data.choices import DATE_ORDERS, DECIMAL_MARKS
from gpubench.data.tables.dates import parse_dates
from gpubench.data.tables.numbers import parse_numbers
from gpubench.protocol import Array

GAPS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "?", "\\n"})
"""In lower case. They mark a gap in any column."""
VAGUE_GAPS = frozenset({"unknown", "missing"})
VALUE_GAPS = GAPS | VAGUE_GAPS | {"none", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "."}
"""They mark a gap among numbers and dates. Among categories, `None` may be an answer."""
TRUTH_VALUES = {"true": 1, "false": 0, "yes": 1, "no": 0}
_SAMPLE_ROWS = 100

Readings = dict[str, Array]
"""By decimal mark or order of dates: a value for each distinct text, and NaN if it does not fit."""


@dataclass(frozen=True, eq=False)
class SourceColumn:
    values: Array
    """Numbers with NaN for a gap, truth values, dates, or indices into `texts`."""
    texts: Any = None
    """An Arrow array of the distinct cells, trimmed. An empty cell is the empty text."""
    is_categorical: bool = False
    """The source, or the user, says that it holds categories, whatever they look like."""

    @classmethod
    def of_text(cls, texts: Any, codes: Array) -> Self:
        """Row `r` holds `texts[codes[r]]`. They may repeat, and some may have no row."""
        used = np.flatnonzero(np.bincount(codes, minlength=len(texts)))
        trimmed = pc.utf8_trim_whitespace(texts)
        if len(used) == len(texts) and trimmed.equals(texts):
            return cls(codes, texts)
        distinct = trimmed.take(used).dictionary_encode()
        place = np.zeros(len(texts), np.int32)
        place[used] = distinct.indices
        return cls(place[codes], distinct.dictionary)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_text(self) -> bool:
        return self.texts is not None

    def take(self, rows: Array | slice) -> Self:
        if not self.is_text:
            return replace(self, values=self.values[rows])
        taken = self.of_text(self.texts, self.values[rows])
        return replace(taken, is_categorical=self.is_categorical)

    def cell(self, row: int) -> str:
        return str(self.texts[self.values[row]].as_py() if self.is_text else self.values[row])

    def as_text(self) -> Self:
        """With 2.0 written as 2, which is what it was before a gap made floats of the column."""
        if self.is_text:
            return self
        distinct, codes = np.unique(self.values, return_inverse=True)
        texts = [
            "" if value != value else str(value).removesuffix(".0")  # NaN and NaT equal nothing.
            for value in distinct
        ]
        return replace(self, values=codes, texts=pa.array(texts, pa.large_string()))

    @cached_property
    def counts(self) -> Array:
        """The rows of each text."""
        return np.bincount(self.values, minlength=len(self.texts))

    @cached_property
    def plain(self) -> Any:
        """`texts` with one form for accents, and ordinary spaces and digits for the fancy ones."""
        if pc.all(pc.string_is_ascii(self.texts)).as_py():
            return self.texts
        return pc.utf8_normalize(self.texts, "NFKC")

    @cached_property
    def _lower(self) -> Any:
        return pc.ascii_lower(self.plain)

    def is_any_of(self, words: Collection[str]) -> Array:
        """For each text, whether it is one of `words` in any letter case."""
        return np.asarray(pc.is_in(self._lower, pa.array(list(words), self._lower.type)))

    @cached_property
    def is_gap(self) -> Array:
        return self.is_any_of(GAPS)

    @cached_property
    def is_value_gap(self) -> Array:
        return self.is_any_of(VALUE_GAPS)

    @cached_property
    def sample(self) -> list[str]:
        """The texts of some evenly spaced rows that are no gap."""
        codes = self.values[:: 1 + len(self) // (10 * _SAMPLE_ROWS)]
        if self.is_value_gap[codes].all():
            codes = self.values
        codes = codes[~self.is_value_gap[codes]]
        return list(self.plain.take(codes[:: 1 + len(codes) // _SAMPLE_ROWS]).to_pylist())

    @cached_property
    def as_truth_values(self) -> Array:
        place = pc.index_in(self._lower, pa.array(list(TRUTH_VALUES), self._lower.type))
        return np.asarray(np.take([*TRUTH_VALUES.values(), np.nan], place.fill_null(-1)))

    @cached_property
    def as_numbers(self) -> Readings:
        if pc.any(pc.match_substring_regex(self.plain, "[.,]")).as_py():
            return self._readings(parse_numbers, DECIMAL_MARKS)
        return dict.fromkeys(DECIMAL_MARKS, parse_numbers(self.plain, "."))

    @cached_property
    def as_dates(self) -> Readings:
        return self._readings(parse_dates, DATE_ORDERS)

    def _readings(self, parse: Callable[[Any, str], Array], conventions: Sequence[str]) -> Readings:
        return {convention: parse(self.plain, convention) for convention in conventions}

    def best(self, readings: Readings) -> Readings:
        """Those of its `readings` that fit the most rows."""
        rows = {name: self.counts[~np.isnan(values)].sum() for name, values in readings.items()}
        return {name: readings[name] for name in readings if rows[name] == max(rows.values())}

    @property
    def rough_numbers(self) -> Array:
        """A number or NaN for each row. Good for a first look: it may mistake the decimal mark."""
        if not self.is_text:
            return self.values
        return np.asarray(next(iter(self.best(self.as_numbers).values()))[self.values])


def from_arrow(cells: Any) -> SourceColumn:
    """From a chunked Arrow array. Bytes stay bytes, to spare memory."""
    kind, types = cells.type, pa.types
    if types.is_decimal(kind) or types.is_null(kind):
        cells = cells.cast(pa.float64())
    elif types.is_duration(kind):
        cells = pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    elif types.is_date(kind):
        cells = cells.cast(pa.timestamp("s"), safe=False)
    elif types.is_boolean(kind) and not cells.null_count:
        pass
    elif not (types.is_integer(kind) or types.is_floating(kind) or types.is_timestamp(kind)):
        return _from_text(cells)
    return SourceColumn(cells.to_numpy())


def _from_text(cells: Any) -> SourceColumn:
    if not pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.large_string()).dictionary_encode()
    coded = cells.unify_dictionaries().combine_chunks()
    texts, codes = coded.dictionary.cast(pa.large_string()), coded.indices
    if codes.null_count:
        if (empty := pc.index(texts, "").as_py()) < 0:
            empty, texts = len(texts), pa.concat_arrays([texts, pa.array([""], texts.type)])
        codes = codes.cast(pa.int32()).fill_null(empty)
    return SourceColumn.of_text(texts, codes.to_numpy())

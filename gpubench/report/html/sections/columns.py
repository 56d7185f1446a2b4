"""Columns and cells that the tables of several sections share."""

from collections.abc import Iterable, Sequence
from functools import partial

from gpubench.analysis.estimates import Estimate
from gpubench.analysis.metrics import Metric
from gpubench.report import text
from gpubench.report.html.document import Block, Listing
from gpubench.report.table import Cell, Column, Table

CASE = Column("Case")


def accuracy(title: str) -> Column:
    return Column(title, text.percent)


def score(title: str, metric: Metric) -> Column:
    return Column(title, partial(text.score, metric=metric))


def duration(title: str) -> Column:
    return Column(title, text.seconds, "s")


def count(title: str) -> Column:
    return Column(title, "{:,.0f}".format)


def value(estimate: Estimate | None) -> float | None:
    return estimate.value if estimate else None


def interval(estimate: Estimate | None) -> tuple[float, float] | None:
    return estimate.interval if estimate else None


def listing(
    name: str, columns: Sequence[Column], rows: Iterable[Sequence[Cell]], folded_as: str = ""
) -> list[Block]:
    """A table of the columns that hold anything, or nothing where there are no rows."""
    table = Table(name, columns, list(rows)).without_empty_columns()
    return [Listing(table, folded_as)] if table.rows else []

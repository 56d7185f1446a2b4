"""The parts of a report, as data. The page shows them; the exports save its tables and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from gpubench.paper.claims import ClaimVerdict
from gpubench.protocol import Array
from gpubench.report.html.charts import Chart, ConfusionChart
from gpubench.report.table import Table

FEW_CLASSES = 12


class Block:
    kind: ClassVar[str]
    """The template's macro that shows it."""

    def assets(self) -> Iterator[Table | Chart]:
        """What it has to export."""
        return iter(())


@dataclass(frozen=True)
class Text(Block):
    kind = "text"
    text: str
    style: str = "note"
    """`note`, `warning`, `verdict`, `heading` or `command`."""


@dataclass(frozen=True)
class AnswerCard:
    title: str
    name: str
    figure: str
    detail: str


@dataclass(frozen=True)
class Cards(Block):
    kind = "cards"
    cards: Sequence[AnswerCard]


@dataclass(frozen=True)
class Listing(Block):
    kind = "listing"
    table: Table
    folded_as: str = ""
    """Where given, the table stays behind this line until it is opened."""
    links: Sequence[str] = ()
    """Where given, the address that each row's name leads to."""

    def assets(self) -> Iterator[Table | Chart]:
        yield self.table


@dataclass(frozen=True)
class Figures(Block):
    kind = "figures"
    charts: Sequence[Chart]

    def assets(self) -> Iterator[Table | Chart]:
        yield from self.charts


@dataclass(frozen=True)
class Facts(Block):
    kind = "facts"
    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Verdicts(Block):
    kind = "verdicts"
    by_claim: Sequence[Sequence[ClaimVerdict]]
    table: Table

    def assets(self) -> Iterator[Table | Chart]:
        yield self.table


@dataclass(frozen=True)
class WrongImage:
    pixels: Array
    truth: str
    predicted: str


@dataclass(frozen=True)
class Errors(Block):
    """Where one case goes wrong."""

    kind = "errors"
    name: str
    summary: str
    counts: Array
    """The confusion matrix of the chart's classes, true by predicted."""
    chart: ConfusionChart
    scores: Table
    images: Sequence[WrongImage]
    folded: bool

    @property
    def has_room_for_counts(self) -> bool:
        return len(self.counts) <= FEW_CLASSES

    def assets(self) -> Iterator[Table | Chart]:
        yield self.chart
        yield self.scores


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class PagePart:
    """All about one data set, or the answer over several."""

    title: str
    subtitles: Sequence[str]
    warnings: Sequence[str]
    sections: Sequence[Section]

"""The peers that one of our times may be set against: those whose accuracy ours matches."""

from dataclasses import dataclass

from gpubench.analysis.parity import MAX_LOSS, judge
from gpubench.analysis.summary import Row


@dataclass(frozen=True, eq=False)
class Pair:
    ours: Row
    peer: Row
    parity: str
    """Of ours with this peer, which need not be the run's reference."""

    @property
    def matches(self) -> bool:
        """An `unchecked` pair counts only if no loss was measured either, past the usual limit."""
        loss = self.peer.test_accuracy.value - self.ours.test_accuracy.value
        return self.parity == "pass" or (self.parity == "unchecked" and loss <= MAX_LOSS)

    @property
    def accuracies(self) -> str:
        ours, theirs = (100 * row.test_accuracy.value for row in (self.ours, self.peer))
        return f"{ours:.2f} / {theirs:.2f}"


def paired(ours: Row, peer: Row) -> Pair:
    return Pair(ours, peer, judge(ours, peer).verdict)


def pairs(rows: list[Row]) -> list[Pair]:
    """Our case with each peer that finished. Empty if ours did not."""
    finished = {row.case.backend: row for row in rows if row.status == "ok"}
    ours = finished.pop("native", None)
    return [paired(ours, peer) for peer in finished.values()] if ours else []


def fastest(candidates: list[Pair], seconds) -> Pair | None:
    """The pair whose peer has the lowest `seconds(row)`, among those that were timed."""
    timed = [pair for pair in candidates if seconds(pair.ours) and seconds(pair.peer)]
    return min(timed, key=lambda pair: seconds(pair.peer), default=None)


def fastest_match(candidates: list[Pair], seconds) -> Pair | None:
    return fastest([pair for pair in candidates if pair.matches], seconds)

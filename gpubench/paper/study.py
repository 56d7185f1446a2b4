"""The reproduction as a whole: what it runs, and what a finished run says about the paper."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpubench.analysis.summary import Row
from gpubench.analysis.time_intervals import MIN_REPEATS
from gpubench.paper import evidence
from gpubench.paper.claims import ClaimVerdict, judge
from gpubench.paper.lineups import is_full_size
from gpubench.paper.published import ENTRIES, Entry
from gpubench.results.schema import Record

QUICK_TRAIN_SIZE, QUICK_TEST_SIZE = 3000, 2000
FULL_REPEATS = MIN_REPEATS
_CURVE_DIVISORS = (1, 4, 15, 60)
ONLY_BY_NAME = ("torch-compile", "jax")
"""Left out of the paper's `--backend all`: no claim is about them, and they would add hours."""

SETTINGS_KEY = "paper"
"""In a run's settings, marks it as a reproduction and holds its `quick` and `full` flags."""


def curve_sizes(n_train: int) -> list[int]:
    """The training sizes of the learning curves, each about a quarter of the one before.

    The largest comes first, so that a run which is cut short has Table 1.
    """
    return [n_train // divisor for divisor in _CURVE_DIVISORS]


def subset_warning(n_train: int, n_test: int) -> str:
    return (
        f"Not comparable to the paper: --quick uses only {n_train:,} training and {n_test:,} "
        "test images. The verdicts are about this subset."
    )


@dataclass(frozen=True)
class Line:
    """A case beside the published figures. Differences are ours minus the paper's."""

    entry: Entry
    row: Row

    @property
    def test_accuracy(self) -> float | None:
        return self.row.test_accuracy.value if self.row.test_accuracy else None

    @property
    def train_difference(self) -> float | None:
        ours = self.row.train_accuracy
        return None if ours is None else ours - self.entry.train_accuracy

    @property
    def test_difference(self) -> float | None:
        ours = self.test_accuracy
        return None if ours is None else ours - self.entry.test_accuracy


@dataclass(frozen=True)
class Study:
    lines: Sequence[Line]
    verdicts: Sequence[ClaimVerdict]
    warning: str | None
    """Why the figures must not be set against the paper's."""
    notes: Sequence[str]


def assess(record: Record, rows: Sequence[Row]) -> Study | None:
    """What `record` says about the paper, or None for a run that is no reproduction."""
    design = record.info.settings.get(SETTINGS_KEY)
    if design is None:
        return None
    data = record.info.data
    lines = [
        Line(entry, row)
        for entry in ENTRIES.values()
        for row in rows
        if row.case.model == entry.model and is_full_size(row, data.n_train)
    ]
    verdicts = judge(rows, data)
    warning = subset_warning(data.n_train, len(data.y_test)) if design["quick"] else None
    return Study(lines, verdicts, warning, _notes(lines, verdicts, design["quick"]))


def _notes(lines: Sequence[Line], verdicts: Sequence[ClaimVerdict], quick: bool) -> list[str]:
    notes = ["Figures in brackets, and after +/-, are 95% intervals."]
    if any(0 < len(line.row.trials) < MIN_REPEATS for line in lines):
        notes.append(
            f"With fewer than {MIN_REPEATS} seeds, a time has no interval, and counts as longer "
            f"only from {evidence.DECISIVE_RATIO}x and {evidence.DECISIVE_SECONDS * 1000:.0f} ms "
            "more. One seed also leaves the luck of the seed out of an accuracy's interval, and "
            "two make it wide. --full adds seeds."
        )
    about_speed = [verdict for verdict in verdicts if verdict.claim.about_speed]
    scope = "The paper's speed claims (3 and 4) are about ordinary libraries"
    if not any(verdict.speaks_for_paper for verdict in about_speed):
        command = "gpubench paper --backend all" + (" --quick" if quick else "")
        notes.append(
            f"{scope}, so this run does not judge them for the paper. "
            f"To add scikit-learn and eager torch, run: {command}"
        )
    elif not all(verdict.speaks_for_paper for verdict in about_speed):
        notes.append(f"{scope}: only the verdicts on sklearn/cpu + torch/cpu are for the paper.")
    return notes

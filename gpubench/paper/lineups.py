"""The paper compares four models with each other. A line-up is one such set of four in a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpubench.analysis.summary import Row
from gpubench.families import registry as families
from gpubench.paper.published import ENTRIES, FAMILY_NAMES, Setting

_REFERENCES = {name: families.family(name).reference for name in FAMILY_NAMES}
_ORDINARY = {family: f"{backend}/cpu" for family, backend in _REFERENCES.items()}


def is_full_size(row: Row, n_train: int) -> bool:
    """Whether the case had all that its recipe takes of the data's `n_train` rows."""
    return row.case.n_train == round(families.recipe(row.case.model).train_fraction * n_train)


@dataclass(frozen=True)
class Lineup:
    setting: Setting
    engines: Mapping[str, str]
    """By family, as `native/cpu`. A family that did not run is absent."""
    curves: Mapping[str, Sequence[Row]]
    """By family, the cases that finished, by rising training size."""
    rows: Mapping[str, Row]
    """By family, the case on all the training rows, if it finished."""

    def name(self, among: Sequence[str]) -> str:
        """Names the back ends of these families."""
        engines = [self.engines[family] for family in among if family in self.engines]
        return " + ".join(dict.fromkeys(engines))

    @property
    def is_ordinary(self) -> bool:
        """Whether it is scikit-learn and eager torch, the libraries that speed claims are about."""
        return self.engines == _ORDINARY


def lineups(rows: Sequence[Row], n_train: int) -> list[Lineup]:
    """Each back end's line-up, stated and then reconstructed."""
    ran = [row for row in rows if row.case.model in ENTRIES and row.status != "skipped"]
    return [
        _lineup(ran, engines, setting, n_train)
        for engines in _teams(ran)
        for setting in ("stated", "reconstructed")
    ]


def _teams(rows: Sequence[Row]) -> list[dict[str, str]]:
    """A back end that lacks some of the four models borrows them from its usual partner."""
    offered = {(row.engine, row.case.family) for row in rows}
    teams: list[dict[str, str]] = []
    for backend, device in dict.fromkeys((row.case.backend, row.case.device) for row in rows):
        team = {}
        for family in FAMILY_NAMES:
            candidates = _candidates(backend, device, family)
            if present := [engine for engine in candidates if (engine, family) in offered]:
                team[family] = present[0]
        if team not in teams:
            teams.append(team)
    return teams


def _candidates(backend: str, device: str, family: str) -> list[str]:
    """The back ends that may stand for `family` in a line-up, the first choice first."""
    own, reference = f"{backend}/{device}", f"{_REFERENCES[family]}/{device}"
    if backend == "native":
        return [own, "native/cpu"] if device == "mps" else [own]
    # scikit-learn has a BP too, but among the references each family has its own.
    first = [reference, own] if backend in _REFERENCES.values() else [own, reference]
    return [*first, *(["cuml/cuda"] if device == "cuda" else ["sklearn/cpu", "sklearnex/cpu"])]


def _lineup(
    rows: Sequence[Row], engines: Mapping[str, str], setting: Setting, n_train: int
) -> Lineup:
    curves: dict[str, list[Row]] = {family: [] for family in FAMILY_NAMES}
    for row in sorted(rows, key=lambda row: row.case.n_train):
        entry = ENTRIES[row.case.model]
        belongs = entry.setting in (setting, "both") and engines.get(entry.family) == row.engine
        if belongs and row.status == "ok":
            curves[entry.family].append(row)
    whole = {
        family: curve[-1]
        for family, curve in curves.items()
        if curve and is_full_size(curve[-1], n_train)
    }
    return Lineup(setting, engines, curves, whole)

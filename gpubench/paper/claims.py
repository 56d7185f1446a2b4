"""The paper's six claims, each judged from a run's measurements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from gpubench.analysis.summary import Row
from gpubench.paper import evidence
from gpubench.paper.evidence import UNDECIDED, Answer, Outcome, all_of
from gpubench.paper.lineups import Lineup, lineups
from gpubench.paper.published import ENTRIES, FAMILY_NAMES, Setting
from gpubench.results.schema import DataInfo

Findings = Mapping[str, Answer]
"""The parts of a claim, each with its own answer."""


@dataclass(frozen=True)
class Claim:
    number: int
    statement: str
    judge: Callable[[Lineup], Findings]
    families: Sequence[str] = tuple(FAMILY_NAMES)
    about_speed: bool = False


@dataclass(frozen=True)
class ClaimVerdict:
    claim: Claim
    setting: Setting
    backend: str
    """As `sklearn/cpu + torch/cpu`."""
    findings: Findings
    speaks_for_paper: bool
    """False for a claim about speed that is judged on other than the ordinary libraries."""

    @property
    def outcome(self) -> Outcome:
        return all_of(answer.outcome for answer in self.findings.values())

    @property
    def scope(self) -> str:
        """The setting and the back end, with what limits the verdict's meaning."""
        setting = "both settings" if self.setting == "both" else self.setting
        caveat = "" if self.speaks_for_paper else " (speed: this back end only)"
        return f"{setting}, {self.backend}{caveat}"


def judge(rows: Sequence[Row], data: DataInfo) -> list[ClaimVerdict]:
    """Every claim on every line-up in the run, by claim."""
    found = lineups(rows, data.n_train)
    verdicts = []
    for claim in CLAIMS:
        # The forest and the CNN have one setting, and a back end may serve in several line-ups.
        one_setting = all(
            e.setting == "both" for e in ENTRIES.values() if e.family in claim.families
        )
        distinct = {
            (lineup.name(claim.families), "both" if one_setting else lineup.setting): lineup
            for lineup in found
            if lineup.name(claim.families)
        }
        verdicts += [
            ClaimVerdict(
                claim,
                "both" if one_setting else lineup.setting,
                backend,
                claim.judge(lineup),
                speaks_for_paper=lineup.is_ordinary or not claim.about_speed,
            )
            for (backend, _), lineup in distinct.items()
        ]
    return verdicts


def _ask(lineup: Lineup, question: Callable[..., Answer], *families: str) -> Answer:
    """Put `question` to the cases of `families`, unless one of them did not finish."""
    if missing := [FAMILY_NAMES[family] for family in families if family not in lineup.rows]:
        return Answer(UNDECIDED, f"no result for {' or '.join(missing)}")
    return question(*(lineup.rows[family] for family in families))


def _against_the_rest(
    lineup: Lineup, family: str, question: Callable[[Row, Row], Answer], heading: str
) -> Answer:
    """`question(other, family)` must hold for each of the other three."""
    others = [other for other in FAMILY_NAMES if other != family]
    answers = {other: _ask(lineup, question, other, family) for other in others}
    if family not in lineup.rows:
        return answers[others[0]]
    listed = ", ".join(
        f"{FAMILY_NAMES[other]} {answer.evidence}" if other in lineup.rows else answer.evidence
        for other, answer in answers.items()
    )
    return Answer(all_of(answer.outcome for answer in answers.values()), f"{heading}, {listed}")


def _beats(lineup: Lineup, better: str, worse: str) -> Answer:
    return _ask(lineup, evidence.more_accurate, better, worse)


def _ranking(lineup: Lineup) -> Findings:
    return {
        f"{FAMILY_NAMES[better]} > {FAMILY_NAMES[worse]}": _beats(lineup, better, worse)
        for better, worse in pairwise(("cnn", "rf", "svm", "bp"))
    }


def _overfitting(lineup: Lineup) -> Findings:
    return {
        "RF overfits": _ask(lineup, evidence.overfits, "rf"),
        "CNN does not overfit": _ask(lineup, evidence.overfits, "cnn").negated(),
    }


def _bp_is_worst_and_fastest(lineup: Lineup) -> Findings:
    def others(question: Callable[[Row, Row], Answer], heading: str) -> Answer:
        return _against_the_rest(lineup, "bp", question, heading)

    return {
        "least accurate": others(evidence.more_accurate, "beside BP"),
        "fastest fit": others(partial(evidence.slower, step="fit"), "beside BP's time"),
        "fastest predict": others(partial(evidence.slower, step="predict"), "beside BP's time"),
    }


def _svm_is_better_but_slow(lineup: Lineup) -> Findings:
    def is_faster(other: Row, svm: Row) -> Answer:
        return evidence.slower(other, svm, "fit").negated()

    return {
        "SVM > BP": _beats(lineup, "svm", "bp"),
        "slowest fit": _against_the_rest(lineup, "svm", is_faster, "beside the SVM's time"),
    }


def _settling(lineup: Lineup) -> Findings:
    return {
        "loss": _ask(lineup, lambda row: evidence.settles(row, "loss"), "cnn"),
        "accuracy": _ask(lineup, lambda row: evidence.settles(row, "accuracy"), "cnn"),
    }


def _more_data(lineup: Lineup) -> Findings:
    if all(len(curve) < 2 for curve in lineup.curves.values()):
        return {"all four": Answer(UNDECIDED, "one training size; --full adds learning curves")}
    return {
        name: evidence.gains_from_data(lineup.curves[family])
        for family, name in FAMILY_NAMES.items()
    }


CLAIMS = (
    Claim(1, "Test accuracy ranks CNN > RF > SVM > BP.", _ranking),
    Claim(2, "The forest overfits; the CNN does not.", _overfitting, families=("rf", "cnn")),
    Claim(
        3, "BP is the least accurate and the fastest.", _bp_is_worst_and_fastest, about_speed=True
    ),
    Claim(
        4,
        "The SVM beats BP but takes too long to train.",
        _svm_is_better_but_slow,
        about_speed=True,
    ),
    Claim(5, "The CNN's loss and accuracy settle within 10 epochs.", _settling, families=("cnn",)),
    Claim(6, "More data gives higher accuracy.", _more_data),
)

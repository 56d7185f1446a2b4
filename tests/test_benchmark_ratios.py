"""The benchmark scripts give a ratio only against a peer whose accuracy ours matches."""

import math

import pytest

from gpubench.analysis.summary import summarize
from tests.analysis.synthetic import case, record, trials, wrong_on
from tests.scripts import script


def network(backend, fit, errors=(5800,) * 3, predict=None):
    predictions = [wrong_on(slice(count)) for count in errors]
    return trials(case("bp", backend), [fit] * 3, [predict or fit] * 3, predictions)


def wide_lines(*peers):
    """The peer, the ratios of fit and predict, the accuracies and the parity."""
    rows = summarize(record(network("native", 1.0), *peers))
    return [[*line[3:6], *line[7:]] for line in script("wide")["lines"]("small", "bp-128", rows)]


def test_a_slower_peer_is_not_shown_when_the_fastest_matches():
    assert wide_lines(network("torch", 9.0), network("sklearn", 3.0)) == [
        ["3 sklearn", "3.0x (1)", "3.0x (1)", "42.00 / 42.00", "pass"]
    ]


@pytest.mark.parametrize(
    ("errors", "parity"), [((5000,) * 3, "fail"), ((4000, 5000, 6000), "unchecked")]
)
def test_a_faster_and_more_accurate_peer_is_shown_without_a_ratio(errors, parity):
    assert wide_lines(network("torch", 9.0), network("sklearn", 3.0, errors)) == [
        ["3 sklearn", "no match", "no match", "42.00 / 50.00", parity],
        ["9 torch", "9.0x (1, undecided)", "9.0x (1, undecided)", "42.00 / 42.00", "pass"],
    ]


def test_doubt_alone_does_not_swap_the_fastest_peer_for_a_slower_one():
    assert wide_lines(network("torch", 9.0), network("sklearn", 0.5, (5600, 5800, 6000))) == [
        ["0.5 sklearn", "0.5x (1, missed)", "0.5x (1, missed)", "42.00 / 42.00", "unchecked"]
    ]


def test_each_ratio_stands_beside_the_accuracy_of_its_own_peer():
    assert wide_lines(network("torch", 9.0, predict=2.0), network("sklearn", 3.0, (5900,) * 3)) == [
        ["3 sklearn", "3.0x (1)", "", "42.00 / 41.00", "pass"],
        ["9 torch", "", "2.0x (1)", "42.00 / 42.00", "pass"],
    ]


@pytest.mark.parametrize(
    ("accuracy", "peer_seconds", "opening", "met"),
    [(0.991, 6, "6.0x", True), (0.98, 6, "no ratio", False), (0.991, math.inf, "no ratio", False)],
)
def test_a_time_to_accuracy_needs_both_sides_to_reach_it(accuracy, peer_seconds, opening, met):
    line, found = script("time_to_accuracy")["verdict"]([1], [accuracy], [peer_seconds])
    assert (line.startswith(opening), found) == (True, met)

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import gpubench
from gpubench.report.html import sections
from gpubench.report.html.document import Cards, Errors, Facts, Figures, Listing, Text
from gpubench.report.merge import finished, merge
from gpubench.report.standings import contenders, pareto_front
from gpubench.results.schema import Trial
from tests.analysis.synthetic import TRUTH, case, record, trials, wrong_on
from tests.paper.studies import reproduction, six
from tests.report import examples


def scoring(model, errors, fit, **fields):
    return trials(case(model, **fields), [fit] * 3, predictions=[wrong_on(slice(errors))] * 3)


def parts(*records):
    return sections.build(merge(records))


def blocks(kind, *records):
    found = [block for s in parts(*records)[0].sections for block in s.blocks]
    return [block for block in found if isinstance(block, kind)]


def charts(*records):
    return {chart.name: chart for block in blocks(Figures, *records) for chart in block.charts}


def winners(*records):
    return [card.name for card in blocks(Cards, *records)[0].cards]


def test_the_answer_is_the_most_accurate_the_fastest_and_the_fastest_near_the_best():
    run = record(scoring("cnn", 100, 90.0), scoring("svm", 180, 5.0), scoring("bp", 700, 1.0))
    assert winners(run) == ["cnn native/cpu", "bp native/cpu", "svm native/cpu"]


def test_being_wrong_or_training_on_less_wins_nothing():
    run = record(
        scoring("rf", 300, 9.0, backend="sklearn"),
        scoring("rf", 900, 0.1),  # Fails parity.
        scoring("guess", 9500, 0.01),
        scoring("rf", 350, 0.5, n_train=50),
    )
    assert winners(run) == ["rf n=500 sklearn/cpu"] * 3


RARE = (np.arange(2000) < 100).astype(int)
WEIGHTED = wrong_on([*range(18), *range(100, 442)], RARE)
"""82% of each class, where the majority class has 95% of the rows."""


def on_rare_class(**predictions):
    cases = (trials(case(name), [1.0], None, [labels]) for name, labels in predictions.items())
    return record(*cases, truth=RARE)


def test_a_model_that_weights_a_rare_class_competes_and_a_constant_one_does_not():
    run = on_rare_class(weighted=WEIGHTED, majority=0 * RARE, minority=0 * RARE + 1)
    assert [case.model for case in contenders(merge([run]))] == ["weighted"]
    assert "competes with a balanced accuracy of 82.00%" in blocks(Text, run)[0].text
    said = dict(blocks(Facts, run)[0].facts)
    assert said["weighted native/cpu"].startswith("has 82.00% balanced accuracy, where a guess")
    assert said["majority native/cpu"].startswith("is no better than always answering")


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_a_guess_seldom_competes_though_its_balanced_accuracy_is_often_above_a_half(share):
    guesses = (np.random.default_rng(0).random((200, len(RARE))) < share).astype(int)
    run = on_rare_class(**{str(number): labels for number, labels in enumerate(guesses)})
    assert len(contenders(merge([run]))) < 0.08 * len(guesses)


@pytest.mark.parametrize(("errors", "doubted"), [(101, True), (200, False)])
def test_a_lead_within_chance_is_called_so(errors, doubted):
    run = record(scoring("cnn", 100, 9.0), scoring("svm", errors, 5.0))
    assert ("may be chance" in blocks(Cards, run)[0].cards[0].detail) == doubted


@pytest.mark.parametrize("seed", range(5))
def test_the_pareto_front_is_what_nothing_dominates(seed):
    points = {tuple(pair) for pair in np.random.default_rng(seed).integers(1, 12, (25, 2)).tolist()}
    cases = finished(merge([record(*(scoring(f"{e} {t}", e, t) for e, t in points))]))
    undominated = [
        (e, t) for e, t in points if not any(f <= e and u <= t for f, u in points - {(e, t)})
    ]
    expected = [f"{e} {t}" for e, t in sorted(undominated, reverse=True)]
    assert [case.model for case in pareto_front(cases)] == expected


@pytest.mark.parametrize(
    ("quick", "shown"), [(False, "native/cpu"), (True, "native/cpu on a subset")]
)
def test_table_1_itself_says_when_it_is_of_a_subset(quick, shown):
    table = blocks(Listing, reproduction(*six(), quick=quick))[0].table
    assert table.texts()[0][:5] == ["SVM stated", shown, "94.46%", "94.46%", "+0.00"]


def test_only_sections_with_data_are_shown():
    titles = [section.title for section in parts(record(scoring("rf", 300, 1.0)))[0].sections]
    assert titles == ["The answer", "All cases", "Mistakes", "Environment"]


@pytest.mark.parametrize(
    ("sizes", "head"),
    [
        ([[500]], "500 training"),
        ([[350]], "350 (of 500) training"),
        ([[100, 500]], "100 to 500 training"),
        ([[100], [350]], "100 to 350 (of 500) training"),
    ],
)
@pytest.mark.parametrize("loaded", [True, False])
def test_the_head_and_the_table_give_the_rows_that_were_trained_on(sizes, head, loaded):
    notes = gpubench.load((np.arange(625.0)[:, None], np.arange(625) % 5)).notes
    runs = [
        examples.with_data(
            record(*(scoring("rf", 300, 1.0, n_train=n) for n in some), folder=Path(str(some))),
            notes=notes if loaded else ["A note of the user's."],
        )
        for some in sizes
    ]
    assert f": {head} and 10,000 test rows" in parts(*runs)[0].subtitles[0]
    (table,) = (block.table for block in blocks(Listing, *runs) if block.table.name == "cases")
    assert [row[-1] for row in table.rows] == [n for some in sizes for n in some]


def test_the_head_says_when_fewer_threads_were_used_than_there_are_cores():
    (part,) = parts(record(scoring("rf", 300, 1.0, threads=1)))
    assert part.subtitles[-1] == "Test CPU, 2 cores; threads used: 1"


def test_a_run_in_which_everything_failed_says_so_first():
    (part,) = parts(record([Trial(case(), 0, "failed", reason="no luck")]))
    assert part.warnings == ["1 of 1 cases failed or were less accurate than their reference."]
    assert part.sections[1].blocks[0].facts == [("rf native/cpu", "failed: no luck")]


def test_a_run_that_was_cut_short_says_so():
    run = record(scoring("rf", 300, 1.0), scoring("svm", 300, 1.0)[:1])
    settings = {"repeats": 3, "cases": [{"model": name} for name in ("rf", "svm", "bp")]}
    (part,) = parts(replace(run, info=replace(run.info, settings=settings)))
    assert part.warnings[0].startswith("Unfinished: 1 of 3 cases")


def test_merged_machines_compete_but_their_trials_are_never_pooled():
    laptop = record(scoring("rf", 290, 9.0), folder=Path("laptop"), cpu="Small")
    server = record(scoring("rf", 300, 1.0), folder=Path("server"), cpu="Big")
    assert winners(laptop, server)[:2] == ["rf native/cpu [laptop]", "rf native/cpu [server]"]
    assert parts(laptop, server)[0].subtitles[1:] == [
        "laptop: Small, 2 cores",
        "server: Big, 2 cores",
    ]


def test_folders_of_one_name_stay_apart_and_a_repeated_folder_counts_once():
    first, second = (record(folder=Path(parent, "run")) for parent in "ab")
    assert [run.tag for run in merge([first, second, first])] == ["run 1", "run 2"]


def test_results_on_different_data_are_never_ranked_together():
    other = record(scoring("svm", 10, 0.1), folder=Path("other"), sha256="1" * 64)
    run = record(scoring("rf", 300, 1.0))
    assert len(parts(run, other)) == 2
    assert winners(run, other) == ["rf native/cpu [run]"] * 3


def test_curves_follow_the_training_size_and_the_threads():
    found = charts(
        record(
            scoring("rf", 300, 4.0),
            scoring("rf", 900, 1.0, n_train=100),
            scoring("rf", 300, 7.0, threads=1),
        )
    )
    curves = {name: (s.x, s.y) for name, chart in found.items() for s in chart.series}
    assert curves["learning-curves"] == ([100, 500], pytest.approx([91, 97]))
    assert curves["Fit time by training rows"] == ([100, 500], [1.0, 4.0])
    assert curves["Fit time by threads"] == ([1, 2], [7.0, 4.0])


def test_confusion_and_class_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    predicted = np.where(rng.random(len(TRUTH)) < 0.3, rng.integers(5, size=len(TRUTH)), TRUTH)
    (errors,) = blocks(Errors, record(trials(case(), predictions=[predicted] * 3)))
    assert (errors.counts == metrics.confusion_matrix(TRUTH, predicted)).all()
    *scores, rows = metrics.precision_recall_fscore_support(TRUTH, predicted)
    np.testing.assert_allclose([row[1:] for row in errors.scores.rows], np.c_[rows, *scores])


def test_a_class_that_is_never_predicted_has_no_precision():
    (errors,) = blocks(Errors, record(trials(case(), predictions=[np.maximum(TRUTH, 1)] * 3)))
    assert errors.scores.rows[0] == ("0", 1000, None, 0, 0)


def test_a_thousand_classes_give_a_matrix_of_the_hundred_worst():
    truth = np.arange(3000) % 1000
    predicted = wrong_on(truth >= 900, truth)
    (errors,) = blocks(Errors, record(trials(case(), predictions=[predicted] * 3), truth=truth))
    assert errors.chart.classes == [str(label) for label in range(900, 1000)]


def test_a_large_sweep_has_short_charts_that_say_what_they_leave_out(tmp_path):
    found = charts(examples.large_sweep(tmp_path))
    assert len(found["fit_speedup"].ratios) == 12
    assert "of 100" in found["fit_speedup"].title
    assert len(found["cnn-loss-by-epoch"].series) == 8
    assert "best 8 of 50" in found["cnn-loss-by-epoch"].title
    assert sum(len(s.x) for s in found["accuracy-against-fit-time-by-model"].series) == 200

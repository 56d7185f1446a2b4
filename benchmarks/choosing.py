"""`gpubench.choose` beside scikit-learn's RandomizedSearchCV, scored on rows that neither saw.

    python benchmarks/choosing.py adult.csv:income spam.csv:type [--no-peer]

A fifth of each table is set aside. The peer searches the same families and spaces with as many
settings and folds, on scikit-learn's own models and all cores, and keeps the best family.
"""

import argparse
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import RandomizedSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import gpubench
from gpubench.api.choosing import CANDIDATES, FOLDS
from gpubench.families import registry
from gpubench.plan.searches import spread_of

PEERS = {
    "svm": SVC(cache_size=1000),
    "rf": RandomForestClassifier(random_state=0),
    "bp": MLPClassifier(batch_size=128, random_state=0),
    "gbt": HistGradientBoostingClassifier(early_stopping=False, random_state=0),
    "logreg": LogisticRegression(max_iter=5000),
}


def searched(data, metric):
    """The name of the best family, and its score on the test rows."""
    searches = {}
    for name, model in PEERS.items():
        space = registry.family(name).search_space(spread_of(data))
        ranges = dict(space.ranges)
        if metric == "balanced_accuracy" and space.weighs_classes:
            ranges["class_weight"] = ["balanced", None]
        search = RandomizedSearchCV(
            model, ranges, n_iter=CANDIDATES, cv=FOLDS, scoring=metric, n_jobs=-1, random_state=0
        )
        searches[name] = search.fit(data.x_train, data.y_train)
    best = max(searches, key=lambda name: searches[name].best_score_)
    return best, searches[best].score(data.x_test, data.y_test)


def compare(path, label, with_peer):
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    seen, unseen = train_test_split(table, test_size=0.2, stratify=table[label], random_state=0)
    start = time.perf_counter()
    with TemporaryDirectory() as folder:
        saved = Path(folder, "best.joblib")
        results = gpubench.choose(
            seen, label=label, out=Path(folder, "out"), save=saved, quiet=True
        )
        seconds, best, model = time.perf_counter() - start, results.choice.best, joblib.load(saved)
        claimed, metric = best.test_score, best.metric.name
    score = get_scorer(metric)(model, unseen, unseen[label])
    cells = [Path(path).name, metric, best.case.model, f"{claimed.low:.4f} to {claimed.high:.4f}"]
    cells += [f"{score:.4f}", f"{seconds:.0f}"]
    if with_peer:
        start = time.perf_counter()
        name, theirs = searched(gpubench.load(seen, test_data=unseen, label=label), metric)
        cells += [name, f"{theirs:.4f}", f"{time.perf_counter() - start:.0f}"]
    print(" | ".join(cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="+", metavar="FILE:LABEL")
    parser.add_argument(
        "--no-peer", action="store_true", help="The peer takes hours on long tables."
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("table | metric | chosen | claimed | unseen | s | peer's choice | unseen | s")
    for given in options.tables:
        compare(*given.rsplit(":", 1), with_peer=not options.no_peer)

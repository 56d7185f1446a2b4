"""Users' estimators, factories and torch modules, from objects, files and modules."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import gpubench
from gpubench.backends.base import ModelSpec
from gpubench.data.subsets import subset
from gpubench.errors import InputError
from gpubench.plan import cases, models, spec

MODELS = """
import numpy as np
from neighbour import nearest

print("loading")


class Centroids:
    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, x, y):
        self.means = np.stack([x[y == label].mean(0) for label in np.unique(y)])

    def predict(self, x):
        return (nearest(x, self.means) + self.shift) % len(self.means)


def nothing():
    return 3


def needy(depth):
    return Centroids()
"""
NEIGHBOUR = "def nearest(x, means):\n    return ((x[:, None] - means) ** 2).sum(2).argmin(1)\n"


@pytest.fixture(scope="module")
def digits():
    return subset(gpubench.load("mnist"), 600, 200)


@pytest.fixture
def models_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "neighbour.py").write_text(NEIGHBOUR)
    (tmp_path / "mine.py").write_text(MODELS)
    return tmp_path / "mine.py"


def bound(model, data, **params):
    variants = spec.read({"models": [model], "params": params}).variants
    return cases.for_data(variants, data)[0].model


def made(model, data, seed=0, **params):
    """The estimator that a worker would build."""
    own = bound(model, data, **params)
    return own.backend.make(ModelSpec("custom", own.recipe.params, "cpu", seed, 1))


def accuracy(estimator, data):
    estimator.fit(data.x_train, data.y_train)
    return np.mean(estimator.predict(data.x_test) == data.y_test)


def test_the_command_runs_a_files_and_a_modules_factory_on_a_users_table(models_file, tmp_path):
    rows = [f"{row};{row % 2 * 9},{row};{['low', 'high'][row % 2]};x" for row in range(20)]
    (tmp_path / "t.csv").write_text("\n".join(["Id;size;Kind;note", *rows]))
    command = (
        "run --data t.csv --label kind --drop note --repeats 1 --json --set wrong.shift=1 "
        "--model mine.py:Centroids,wrong=mine:Centroids,cnn"
    )
    done = subprocess.run(
        [sys.executable, "-m", "gpubench", *command.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    right, wrong, cnn = json.loads(done.stdout)
    assert (right["model"], right["backend"], right["test_accuracy"]) == ("Centroids", "custom", 1)
    assert (wrong["model"], wrong["test_accuracy"]) == ("wrong", 0)
    assert (cnn["status"], "needs images" in cnn["reason"]) == ("skipped", True)
    for said in ("16 training and 4 test rows", "label column 'Kind'", "rows: 'Id'", "untuned"):
        assert said in done.stderr


def test_a_class_defined_in_a_script_runs_without_a_main_guard(models_file, tmp_path):
    script = MODELS + (
        "import enum, gpubench\n"
        "Shift = enum.IntEnum('Shift', {'NONE': 0})\n"
        "Centroids.get_params = lambda self, deep=True: {'shift': self.shift}\n"
        "Centroids.set_params = lambda self: self\n"
        "model = Centroids(Shift.NONE)\n"
        "x = np.arange(40.0)[:, None]\n"
        "results = gpubench.run({'mine': model}, data=(x // 20, x[:, 0] // 20), repeats=1)\n"
        "print([(row['model'], row['test_accuracy']) for row in results.to_dicts()])\n"
    )
    models_file.write_text(script)
    output = subprocess.check_output([sys.executable, models_file], cwd=tmp_path, text=True)
    assert output.splitlines() == ["loading", "[('mine', 1.0)]"]


def test_an_estimator_and_a_module_score_as_they_do_outside_the_harness(digits, tmp_path):
    module = nn.Sequential(nn.Conv2d(1, 4, 5, 3), nn.ReLU(), nn.Flatten(), nn.Linear(256, 10))
    params = {"Sequential.learning_rate_init": 0.02, "Sequential.max_iter": 8}
    results = gpubench.run(
        [KNeighborsClassifier(3), module],
        data=digits,
        params=params,
        device="cpu",
        threads=1,
        repeats=1,
        out=tmp_path,
    )
    neighbours, network = results.to_dicts()
    assert (neighbours["backend"], network["backend"]) == ("sklearn", "torch")
    assert neighbours["test_accuracy"] == accuracy(KNeighborsClassifier(3), digits)
    assert network["epochs"] == 8
    assert network["test_accuracy"] == accuracy(made(module, digits, **params), digits) > 0.7


def test_a_factory_is_told_the_shape_of_the_data_and_follows_the_seed(digits):
    def network(n_features, n_classes, width=8):
        return nn.Sequential(nn.Linear(n_features, width), nn.Linear(width, n_classes))

    weights = []
    for seed in (0, 0, 1):
        estimator = made(network, digits, seed, **{"network.width": 5, "network.max_iter": 1})
        weights.append(estimator.fit(digits.x_train, digits.y_train).module_[0].weight)
    assert weights[0].shape == (5, 784)
    assert weights[0].equal(weights[1])
    assert not weights[0].equal(weights[2])


def test_the_run_fills_in_only_the_seeds_and_threads_that_a_model_left_open(digits):
    pipeline = made(make_pipeline(StandardScaler(), RandomForestClassifier()), digits, seed=7)
    assert (pipeline[-1].random_state, pipeline[-1].n_jobs) == (7, 1)
    assert made(RandomForestClassifier(random_state=3), digits, seed=7).random_state == 3


def test_a_count_replaces_a_share_that_equals_it(digits):
    model = RandomForestClassifier(max_features=1.0)
    changed = made(model, digits, **{"RandomForestClassifier.max_features": 1})
    assert type(changed.max_features) is int


def test_an_equals_sign_in_a_path_does_not_name_the_model(tmp_path):
    path = tmp_path / "lr=0.1.py"
    path.touch()
    assert models.split_reference(f"{path}:make") == ("", str(path), "make")
    assert models.split_reference(f"mine={path}:make") == ("mine", str(path), "make")


def test_nothing_learned_beforehand_reaches_a_trial(digits):
    fitted = RandomForestClassifier(2, warm_start=True).fit(digits.x_test, digits.y_test)
    assert "estimators_" not in vars(made(fitted, digits))


def test_a_model_is_offered_only_the_devices_that_it_can_be_put_on(digits):
    def devices(model):
        return bound(model, digits).backend.devices["custom"]

    assert devices(KNeighborsClassifier()) == ("cpu",)
    assert devices(lambda device: KNeighborsClassifier()) == ("cpu", "cuda")
    assert devices(gpubench.SVC(device="cuda")) == ("cuda",)
    assert devices(nn.Linear(784, 10)) == ("cpu", "cuda", "mps")


def test_models_of_one_class_get_names_of_their_own(digits):
    models = [KNeighborsClassifier(1), KNeighborsClassifier(9)]
    rows = gpubench.run(models, data=digits, dry_run=True).to_dicts()
    assert [(row["model"], row["params"]["n_neighbors"]) for row in rows] == [
        ("KNeighborsClassifier", 1),
        ("KNeighborsClassifier-2", 9),
    ]


def test_an_edited_file_is_another_case(models_file, digits):
    before = bound(f"{models_file}:Centroids", digits).recipe.params
    models_file.write_text(MODELS.replace("shift=0", "shift=1"))
    assert bound(f"{models_file}:Centroids", digits).recipe.params != before


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("{file}", {}, "Write file.py:factory"),
        ("{file}:Centroid", {}, "no attribute 'Centroid'"),
        ("{file}x.py:make", {}, "FileNotFoundError"),
        ("no_such_package:make", {}, "No module named 'no_such_package'"),
        ("{file}:nothing", {}, "gave int, which has no fit and predict"),
        ("{file}:needy", {}, "missing 1 required.*'depth'"),
        ("{file}:Centroids", {"Centroids.shfit": 1}, "Did you mean 'shift'"),
        ("{file}:Centroids", {"Centroids.device": "cuda"}, "--device"),
        (nn.Linear(784, 3), {}, r"logits of shape \(batch, 10\).*gives \(2, 3\)"),
        (nn.Linear(784, 10), {"Linear.max_iter": 0}, "max_iter must be"),
        (3.5, {}, "no fit and predict"),
    ],
)
def test_a_bad_model_is_refused_before_any_work(models_file, digits, model, params, message):
    model = model.format(file=models_file) if isinstance(model, str) else model
    with pytest.raises(InputError, match=message):
        gpubench.run(model, data=digits, params=params, dry_run=True)


def test_class_weights_follow_their_labels_when_the_classes_are_numbered(digits):
    from_one = replace(digits, y_train=digits.y_train + 1, y_test=digits.y_test + 1)
    model = make_pipeline(RandomForestClassifier(class_weight={1: 5, 10: 2}))
    assert made(model, from_one)[0].class_weight == {0: 5, 9: 2}
    with pytest.raises(InputError, match="names 0, which is not a label"):
        made(RandomForestClassifier(class_weight={0: 5}), from_one)

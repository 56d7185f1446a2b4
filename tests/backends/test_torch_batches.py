"""A user's module works at any number of rows, and a recipe keeps the batches of our engines."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import gpubench
from gpubench.errors import InputError
from gpubench.protocol import Observer, observing
from tests.plan.test_own_models import made
from tests.toys import blobs

DATA = blobs(1001)
WIDTH, CLASSES = DATA.x_train.shape[1], len(np.unique(DATA.y_train))


def normalised(**options):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(WIDTH, 16), nn.BatchNorm1d(16, **options), nn.ReLU(), nn.Linear(16, CLASSES)
    )


class Squeezing(nn.Linear):
    def forward(self, rows):
        return super().forward(rows.flatten(1)).squeeze()


class Recording(nn.Linear):
    """Notes the first feature of each training batch."""

    def __init__(self):
        super().__init__(WIDTH, CLASSES)
        self.batches = []

    def forward(self, rows):
        if self.training:
            self.batches.append(rows[:, 0].int().tolist())
        return super().forward(rows)


def fitted(module, n_rows, x=DATA.x_train, **training):
    params = {f"{type(module).__name__}.{name}": value for name, value in training.items()}
    estimator = made(module, replace(DATA, image_shape=None), **params)
    return estimator.fit(x[:n_rows], DATA.y_train[:n_rows])


@pytest.mark.parametrize(("n_rows", "batch_size"), [(1001, 200), (201, "auto"), (101, 2)])
def test_batch_normalisation_learns_where_one_row_is_left_over(n_rows, batch_size):
    model = fitted(normalised(), n_rows, batch_size=batch_size, learning_rate_init=0.02)
    labels = model.predict(DATA.x_test)
    assert np.mean(labels == DATA.y_test) > 0.6
    assert model.predict(DATA.x_test[:1]) == labels[:1]


@pytest.mark.parametrize("checkpoints", [0, 10])
@pytest.mark.parametrize(
    ("n_rows", "last"), [(9, [5, 6, 7, 8]), (10, [8, 9])], ids=["one left", "two left"]
)
def test_only_a_lone_row_is_filled_up_and_each_row_is_scored_once(checkpoints, n_rows, last):
    x, observer = DATA.x_train.copy(), Observer()
    x[:, 0], observer.checkpoints_per_epoch = np.arange(len(x)), checkpoints
    still = {"learning_rate_init": 1e-12, "shuffle": False}
    with observing(observer):
        model = fitted(Recording(), n_rows, x, batch_size=4, max_iter=2, **still)
    assert model.module_.batches == [[0, 1, 2, 3], [4, 5, 6, 7], last] * 2
    logits = model.module_.eval()(torch.tensor(x[:n_rows])).detach()
    targets = np.unique(DATA.y_train[:n_rows], return_inverse=True)[1]
    loss = nn.functional.cross_entropy(logits, torch.tensor(targets))
    assert model.history_["loss"] == pytest.approx([float(loss)] * 2, rel=1e-5)


def test_a_recipe_takes_its_lone_row_as_our_engine_does():
    x, y = DATA.x_train[:129], DATA.y_train[:129]
    ours, eager = (gpubench.make("bp", name, max_iter=3).fit(x, y) for name in ("native", "torch"))
    assert np.allclose(eager.module_[0].weight.detach().T, ours.coefs_[0], atol=1e-6)


def test_a_module_that_drops_the_axis_of_a_single_row_still_predicts_it():
    model = fitted(Squeezing(WIDTH, CLASSES), 201, learning_rate_init=0.05)
    singly = [model.predict(row[None])[0] for row in DATA.x_test[:20]]
    assert singly == model.predict(DATA.x_test[:20]).tolist()


def test_a_module_that_normalises_over_each_test_batch_is_not_left_with_one_row():
    model = fitted(normalised(track_running_stats=False), 400, learning_rate_init=0.02)
    sizes = []
    model.module_.register_forward_pre_hook(lambda module, rows: sizes.append(len(rows[0])))
    assert np.mean(model.predict(DATA.x_train[:513]) == DATA.y_train[:513]) > 0.6
    assert sizes == [256, 257]
    assert model.predict(DATA.x_test[:1]).shape == (1,)


def test_batches_of_one_are_refused_at_once_only_for_a_module_that_cannot_take_them():
    with pytest.raises(InputError, match=r"batch_size=1: .*Set it to 2 or more"):
        gpubench.run(normalised(), data=DATA, params={"Sequential.batch_size": 1}, dry_run=True)
    over_features = nn.Sequential(
        nn.Unflatten(1, (1, WIDTH)), nn.BatchNorm1d(1), nn.Flatten(), nn.Linear(WIDTH, CLASSES)
    )
    model = fitted(over_features, 30, batch_size=1, max_iter=1)
    assert model.module_[1].num_batches_tracked == 30


def test_a_run_warms_up_trains_and_times_single_rows_on_all_rows_and_on_a_subset(tmp_path):
    options = {"device": "cpu", "threads": 1, "repeats": 1, "target_accuracy": 0.5, "out": tmp_path}
    rows = gpubench.run(normalised(), data=DATA, train_sizes=[201, 1001], **options).to_dicts()
    assert [(row["status"], row["reason"]) for row in rows] == [("ok", None)] * 2
    assert all(row["train_accuracy"] is not None for row in rows)

import logging

import numpy as np
import pytest
from sklearn.svm import SVC

import gpubench
from gpubench.backends import registry
from gpubench.errors import UnavailableError
from tests.harness.toys import blobs


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_threaded_prediction_is_libsvms_own(threads):
    data = blobs(200)
    ours = gpubench.make("svm", "sklearn", threads=threads).fit(data.x_train, data.y_train)
    plain = SVC(C=1000, gamma="auto").fit(data.x_train, data.y_train)
    assert np.array_equal(ours.predict(data.x_test), plain.predict(data.x_test))


def test_the_network_is_plain_sgd_and_runs_every_epoch_though_its_loss_stalls():
    data = blobs(200)
    model = gpubench.make("bp", "sklearn", max_iter=30, learning_rate_init=1e-9)
    details = registry.get("sklearn").details(model.fit(data.x_train, data.y_train))
    assert details.epochs == 30
    wanted = {"solver": "sgd", "momentum": 0, "alpha": 0, "batch_size": 128, "random_state": 0}
    assert wanted.items() <= details.params.items()


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        ("rf", "criterion", "gain_ratio"),
        ("bp", "loss", "squared_error"),
        ("bp", "loss_threshold", 0.1),
        ("bp", "learning_rate", "one_cycle"),
    ],
)
def test_a_setting_that_it_lacks_is_named(model, name, value):
    with pytest.raises(UnavailableError, match=f"sklearn has no setting {name}={value!r}"):
        gpubench.make(model, "sklearn", **{name: value})


@pytest.mark.parametrize("family", ["svm", "rf", "bp"])
def test_whatever_a_recipe_leaves_unsaid_is_the_same_as_in_our_estimator(family):
    ours = gpubench.make(family).get_params()
    theirs = gpubench.make(family, "sklearn").estimator.get_params()
    shared = (ours.keys() & theirs.keys()) - {"cache_size", "n_iter_no_change"}
    assert {name: theirs[name] for name in shared} == {name: ours[name] for name in shared}


def test_sklearnex_says_when_scikit_learn_did_its_work(capfd):
    pytest.importorskip("sklearnex")
    data, level = blobs(100), logging.getLogger("sklearnex").level
    model = gpubench.make("rf", "sklearnex", criterion="entropy", n_estimators=2)
    fallback = registry.get("sklearnex").details(model.fit(data.x_train, data.y_train)).fallback
    assert fallback.startswith("fit ran in scikit-learn")
    assert "entropy" in fallback
    assert (capfd.readouterr().err, logging.getLogger("sklearnex").level) == ("", level)

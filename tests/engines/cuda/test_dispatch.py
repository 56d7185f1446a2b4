"""How the estimators reach the CUDA engines, and what they say when they cannot."""

import os
import subprocess
import sys
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
from sklearn.base import clone

from gpubench import SVC, RandomForestClassifier, devices
from gpubench.errors import InputError, UnavailableError
from gpubench.protocol import Observer

X = np.random.default_rng(0).normal(size=(13, 2)).astype(np.float32)
Y = X[:, 0] > 0
MODELS = pytest.mark.parametrize(
    "model", [SVC(), RandomForestClassifier(2, max_depth=2, random_state=0)], ids=["svm", "rf"]
)


def predict_from_host_and_card(model, x):
    import torch

    from gpubench.engines.cuda.card import using_card

    model.set_params(device="cuda")
    with using_card(x, Observer()) as card:
        rows, labels = card.upload(x.T).T, card.upload(Y)  # not contiguous, as users' may be
    posing = mock.patch.object(torch.Tensor, "is_cuda", True)
    to_host, copied = torch.Tensor.cpu, []

    def watch(tensor):
        copied.append(tensor.shape)
        return to_host(tensor)

    with nullcontext() if rows.is_cuda else posing, mock.patch.object(torch.Tensor, "cpu", watch):
        from_card = model.fit(rows, labels).predict(rows[1:])
    assert x.shape not in copied
    return model.fit(x, Y).predict(x[1:]), from_card


@MODELS
def test_tensors_stay_on_the_card_and_give_the_same_model(on_gpu, model):
    from_host, from_card = on_gpu(predict_from_host_and_card, clone(model), X)
    assert np.array_equal(from_card, from_host)
    assert np.mean(from_card == Y[1:]) > 0.8


def test_nan_on_the_card_is_refused(on_gpu):
    with pytest.raises(InputError, match="NaN"):
        on_gpu(predict_from_host_and_card, SVC(), np.where(X > 1, np.float32("nan"), X))


@MODELS
def test_a_card_without_our_kernels_refuses_a_fit_and_predicts_on_the_cpu(monkeypatch, model):
    fitted = clone(model).fit(X, Y)
    expected = fitted.predict(X)
    monkeypatch.setattr(devices, "unavailable", lambda device: None)
    monkeypatch.setattr(devices, "kernels_unavailable", lambda: "this card has 7.5")
    assert np.array_equal(fitted.set_params(device="cuda").predict(X), expected)
    with pytest.raises(UnavailableError, match=r"this card has 7\.5"):
        fitted.fit(X, Y)


def test_triton_gets_a_folder_to_compile_in_where_there_is_no_home(tmp_path):
    pytest.importorskip("triton")
    program = """
import torch
from triton.runtime.cache import get_cache_manager
from gpubench.engines.cuda.card import using_card

with using_card(torch.zeros(1), None):
    print(open(get_cache_manager("00").put("built", "kernel", binary=False)).read())
"""
    (tmp_path / "home").touch()  # A file in the way stops root too.
    inherited = {name: value for name, value in os.environ.items() if "TRITON" not in name}
    environment = inherited | {"HOME": str(tmp_path / "home")}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"built\n"

"""Compiles, for real cards, the very launches that the engines make in the interpreter."""

import warnings
from itertools import product

import numpy as np
import pytest

from gpubench import SVC, RandomForestClassifier
from tests.engines.cuda.triton_tools import compile_launches, launches_of

SHARED_BYTES = 99 << 10
"""What one block may have on the smallest cards that we support, those of capability 8.6."""


def use_svm(rows=6, kernels=("rbf", "poly"), forms=("int8", "float32", "finer")):
    """A tolerance that is "finer" than any rounding leads through all the forms in float64."""
    normal = np.random.default_rng(0).normal(size=(rows, 70))
    data = {"int8": normal > 0, "float32": normal / 10, "finer": normal > 0}
    for kernel, form in product(kernels, forms):
        with warnings.catch_warnings(action="ignore"):
            model = SVC(kernel=kernel, gamma=0.02, max_iter=1, device="cuda")
            model.set_params(tol=1e-30 if form == "finer" else 1e-3)
            model.fit(data[form], np.arange(rows) % 2).predict(data[form][5:])


def use_forest(rows=35, criteria=("gini", "entropy", "gain_ratio"), weights=(1.0, 0.3)):
    normal = np.random.default_rng(0).normal(size=(rows, 1))
    for x, criterion, weight in product((normal.round(), normal), criteria, weights):
        model = RandomForestClassifier(1, criterion=criterion, max_depth=2, bootstrap=False)
        model.set_params(class_weight={0: weight}, device="cuda")
        model.fit(x, (x[:, 0] > 0) ^ (x[:, 0] > 1.2) ^ (x[:, 0] < -1.2)).predict(x[34:])


@pytest.fixture(scope="module")
def launches(interpreter):
    return interpreter(launches_of, use_svm) + interpreter(launches_of, use_forest)


def assert_sound(binaries, capability):
    for binary in binaries:
        assert f".target sm_{capability}" in binary.ptx
        assert binary.shared_bytes <= SHARED_BYTES
        assert "tf32" not in binary.ptx
        assert not binary.fused


@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles_within_shared_memory_and_without_tf32(
    compiler, launches, capability
):
    binaries = compiler(compile_launches, launches, capability)
    assert {binary.name for binary in binaries} == {
        *("_store_blocks", "_subtract_products", "_optimise"),
        *("_draw", "_search", "_partition", "_walk"),
    }
    assert_sound(binaries, capability)
    code = {name: "".join(b.ptx for b in binaries if b.name == name) for name, *_ in binaries}
    assert ".s8.s8" in code["_subtract_products"], "8-bit data must reach the tensor cores"
    assert ".f32.f16.f16" in code["_search"]


def test_blackwell_keeps_float32_products_out_of_tf32(interpreter, compiler):
    launches = [
        *interpreter(launches_of, use_svm, 6, ["rbf"], ["float32"]),
        *interpreter(launches_of, use_forest, 35, ["gini"], [0.3]),
    ]
    products = [launch for launch in launches if launch.kernel in ("_store_blocks", "_search")]
    binaries = compiler(compile_launches, products, 100)
    assert {binary.name for binary in binaries} == {"_store_blocks", "_search"}
    assert_sound(binaries, 100)


@pytest.mark.parametrize(
    ("job", "sizes", "settings"),
    [(use_svm, (6, 261), (["rbf"], ["int8"])), (use_forest, (35, 50), (["gini"], [1.0]))],
    ids=["svm", "forest"],
)
def test_a_warm_up_on_other_sizes_leaves_nothing_to_compile(
    interpreter, compiler, job, sizes, settings
):
    warm_up, trial = (
        compiler(compile_launches, interpreter(launches_of, job, size, *settings), 90)
        for size in sizes
    )
    assert trial == warm_up

"""How the CPU engines scale on MNIST, and how near they come to the machine's limit.

    python benchmarks/scaling.py

Fits with one and with two threads take turns, five times each. Ten times the rows are MNIST
moved by ten different shifts of a pixel or two, and take turns with MNIST three times.
"""

import math
import statistics
import time
from itertools import combinations, product

import numba
import numpy as np
from wide import MODELS
from wide_inputs import INPUTS

import gpubench
from gpubench.data.dataset import Dataset
from gpubench.engines import simd
from gpubench.engines.svm.dot import CODE_DTYPE, add_dot

WIDTH = simd.LANES * simd.REGISTERS // 2


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


@numba.njit
def multiply_in_registers(words, count):
    sums, factors = simd.load(words, 0, WIDTH), simd.splat(words[1], WIDTH)
    for index in range(count):
        sums = add_dot(sums, words[index & 63], factors)
    return simd.total(sums)


@numba.njit
def gather_in_cache(codes, rows, out, count):
    for _ in range(count):
        for index in range(len(rows)):
            out[index] = codes[rows[index]]


def limits():
    """What one core does in a second when it waits for nothing."""

    def rate(work, function, *arguments):
        return work / min(seconds(function, *arguments) for _ in range(5))

    count, per_word = 2_000_000, 4 // np.dtype(CODE_DTYPE).itemsize
    floats, integers = np.ones(WIDTH, np.float32), np.ones(WIDTH, np.int32)
    rows = np.random.default_rng(0).integers(4096, size=2048, dtype=np.uint32)
    gathered = np.ones(4096, np.uint8), rows, np.empty(2048, np.int32), 20_000
    return {
        "float": rate(count * WIDTH, multiply_in_registers, floats, count),
        "integer": rate(count * WIDTH * per_word, multiply_in_registers, integers, count),
        "lookup": rate(2048 * 20_000, gather_in_cache, *gathered),
    }


def svm_work(model, x, y):
    """Each pair's support vectors against all of its rows."""
    sizes = np.array([sum(pair) for pair in combinations(np.bincount(y), 2)])
    pairs = model._model.coefficient_pairs()[model.dual_coef_ != 0]
    return sizes[pairs].sum() * x.shape[1], "integer"


def forest_work(model, x, y):
    """One code for each drawn feature, for each row of a tree's sample, at each level."""
    nodes, rows = model._forest.nodes, x[:: len(x) // 500]
    at, levels = np.repeat(model._forest.roots[:, None], len(rows), axis=1), 0
    while (inner := nodes["child"][at] >= 0).any():
        node = nodes[at]
        right = rows[np.arange(len(rows)), node["feature"]] > node["threshold"]
        at, levels = np.where(inner, node["child"] + right, at), levels + inner.sum()
    in_bag = 1 - math.exp(-1)
    return levels / len(rows) * len(x) * in_bag * math.isqrt(x.shape[1]), "lookup"


def network_work(model, x, y):
    """Dense arithmetic: forward, the weights' gradient and, after the first layer, the input's."""
    convolutions = model._network.architecture.convolutions
    places = [
        math.prod(side - size + 1 for side, size in zip(c.input_shape, c.kernel, strict=False))
        for c in convolutions
    ]
    work = [w.size * (places[i] if i < len(places) else 1) for i, w in enumerate(model.coefs_)]
    return (3 * sum(work) - work[0]) * len(x) * model.n_iter_, "float"


def tenfold(data):
    images = data.x_train.reshape(-1, 28, 28)
    shifts = [(0, 2), *product((-1, 0, 1), repeat=2)]
    x = np.concatenate([np.roll(images, shift, (1, 2)) for shift in shifts])
    return x.reshape(len(x), -1), np.tile(data.y_train, 10)


def one_and_two(family, params, x, y):
    """The model as fitted on two threads, and the median times on one and on two."""
    one, two = (gpubench.make(family, threads=threads, **params) for threads in (1, 2))
    one.fit(x[:2000], y[:2000])
    times = [[seconds(model.fit, x, y) for model in (one, two)] for _ in range(5)]
    return two, *map(statistics.median, zip(*times, strict=True))


def main():
    data, peak = gpubench.load("mnist"), limits()
    print({kind: f"{rate / 1e9:.1f} G/s" for kind, rate in peak.items()})
    x, y, longer = data.x_train, data.y_train, tenfold(data)
    for name, (family, params) in MODELS.items():
        fitted, alone, paired = one_and_two(family, params, x, y)
        work, kind = {"svm": svm_work, "rf": forest_work}.get(family, network_work)(fitted, x, y)
        line = f"{name}: {alone:.2f} s, {work / alone / peak[kind]:.0%} of the {kind} limit; "
        line += f"two threads {alone / paired:.2f}x"
        if family != "svm":
            times = [[seconds(fitted.fit, *rows) for rows in ((x, y), longer)] for _ in range(3)]
            short, long = map(statistics.median, zip(*times, strict=True))
            line += f"; ten times the rows {long / short:.1f}x"
        print(line, flush=True)

    for name in ("narrow", "noisy"):
        table = INPUTS[name].make()
        _, alone, paired = one_and_two("svm", INPUTS[name].svm, table.x_train, table.y_train)
        print(f"svm, two classes ({name}): {alone:.2f} s; two threads {alone / paired:.2f}x")

    long_data = Dataset("tenfold", *longer, data.x_test, data.y_test)
    (row,) = gpubench.run("svm", data=long_data, device="cpu", repeats=1, quiet=True).to_dicts()
    beyond = (row["peak_host_bytes"] - longer[0].nbytes) / 2**20
    print(f"svm, ten times the rows: {row['fit_seconds']:.0f} s, {beyond:.0f} MiB beyond the data")


if __name__ == "__main__":
    main()

"""Time the native networks beside eager torch and scikit-learn, on many kinds of input.

    python benchmarks/networks.py [--only TEXT ...] [--threads N] [--repeats N] [--device cuda]

Fits are cut to a few epochs, the same for every back end, and run from host arrays to a fitted
model. Each ratio is against the faster peer. It exits with 1 if a fit misses its target.
"""

import argparse
import sys
import time
import warnings
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from rich.console import Console
from rich.table import Table
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

import gpubench


@cache
def mnist():
    data = gpubench.load("mnist")
    return data.x_train, data.y_train


def standardised():
    """MNIST with no zeros to skip."""
    x, y = mnist()
    return (x - x.mean()) / x.std(), y


def colour():
    """Dense 8-bit 32x32x3 images: a pattern for each class, under noise."""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=10_000)
    patterns = rng.integers(64, size=(10, 8, 1, 8, 1, 3)).repeat(4, 2).repeat(4, 4).reshape(10, -1)
    pixels = patterns.astype(np.uint8)[y] + rng.integers(192, size=(len(y), 3072), dtype=np.uint8)
    return pixels / np.float32(255), y


def table(rows, features, classes):
    x, y = make_classification(
        rows, features, n_informative=features // 2, n_classes=classes, random_state=0
    )
    return x.astype(np.float32), y


INPUTS = {
    "mnist": mnist,
    "mnist standardised": standardised,
    "colour images": colour,
    "table 20x2": lambda: table(60_000, 20, 2),
    "table 50x50": lambda: table(60_000, 50, 50),
    "tiny table": lambda: table(600, 20, 2),
}


@dataclass(frozen=True)
class Job:
    data: str
    model: str
    epochs: int
    target: float
    params: dict = field(default_factory=dict)
    rows: int | None = None

    @property
    def name(self):
        return " ".join([f"{self.data}: {self.model}", *map(str, self.params.values())])


JOBS = [
    Job("mnist", "bp-reconstructed", 100, 10),
    Job("mnist", "bp", 15, 3),
    Job("mnist", "cnn", 1, 2.5, rows=12_000),
    *(
        Job(data, model, epochs, target)
        for data in ("mnist standardised", "colour images", "table 20x2", "table 50x50")
        for model, epochs, target in (("bp-reconstructed", 10, 3), ("bp", 3, 2))
    ),
    Job(
        "mnist standardised",
        "bp",
        1,
        1,
        {"hidden_layer_sizes": (1024, 512), "solver": "adam"},
        12_000,
    ),
    Job("mnist standardised", "cnn", 1, 1.5, rows=6000),
    Job("colour images", "cnn", 1, 1.5, rows=6000),
    Job("colour images", "cnn", 1, 1.5, {"conv_channels": (64, 128), "pooling": "mean"}, 2400),
    Job("tiny table", "bp", 20, 1),
]


def best_seconds(repeats, function, *arguments):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def measure(job, backend, x, y, options):
    """Seconds to fit, to predict a batch and to predict one row; then the held-out accuracy."""
    device = "cpu" if backend == "sklearn" else options.device
    common = {"threads": options.threads, **job.params}
    warm_up = gpubench.make(job.model, backend, device, max_iter=1, **common)
    warm_up.fit(x[:400], y[:400]).predict(x[:9])
    model = gpubench.make(job.model, backend, device, max_iter=job.epochs, **common)
    cut = len(x) * 5 // 6
    return (
        best_seconds(options.repeats, model.fit, x[:cut], y[:cut]),
        best_seconds(3 * options.repeats, model.predict, x[cut:]),
        best_seconds(50, model.predict, x[:1]),
        np.mean(model.predict(x[cut:]) == y[cut:]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=[""], help="jobs whose name holds this")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    results = Table("job", "fit ms", "ratio", "target", "predict", "one row", "accuracy", "torch's")
    missed = False
    for job in (job for job in JOBS if any(text in job.name for text in options.only)):
        x, y = (array[: job.rows] for array in INPUTS[job.data]())
        # Ours first: the peers' idle threads spin for a while after they finish.
        time.sleep(0.2)
        ours = measure(job, "native", x, y, options)
        backends = ["torch"] if job.model == "cnn" else ["torch", "sklearn"]
        peers = np.array([measure(job, backend, x, y, options) for backend in backends])
        fit, batch, single = peers[:, :3].min(0) / ours[:3]
        missed |= fit < job.target
        ratios = [f"{ratio:.1f}x" for ratio in (fit, job.target, batch, single)]
        results.add_row(
            job.name, f"{ours[0] * 1e3:.0f}", *ratios, f"{ours[3]:.2%}", f"{peers[0, 3]:.2%}"
        )
    Console(width=130).print(results)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Compare `cnn-fast`'s whole fit with the time that the paper's CNN needs to reach 99% on MNIST.

    python benchmarks/time_to_accuracy.py [--peer torch] [--device cuda]

The peer is scored every tenth of an epoch, off the clock, and stops when it first gets there. It
exits with 1 unless `cnn-fast` reaches 99% on all five seeds in a fifth of the peer's median time.
"""

import argparse
import contextlib
import math
import sys
import time

import numpy as np

import gpubench
from gpubench import devices
from gpubench.protocol import Observer, observing

TARGET, SPEED_UP, SEEDS = 0.99, 5, range(5)


class Reached(Exception):
    pass


class FirstCrossing(Observer):
    checkpoints_per_epoch = 10

    def __init__(self, data, device):
        self.data, self.device = data, device
        self.seconds = self.epochs = math.inf
        self.start = time.perf_counter()

    def checkpoint(self, epochs, predict):
        devices.synchronize(self.device)
        paused = time.perf_counter()
        if np.mean(predict(self.data.x_test) == self.data.y_test) >= TARGET:
            self.seconds, self.epochs = paused - self.start, epochs
            raise Reached
        self.start += time.perf_counter() - paused


def verdict(ours, accuracies, theirs):
    """A line, and whether the target is met. A ratio needs both sides to reach the accuracy."""
    lowest = f"lowest accuracy {min(accuracies):.2%}"
    if min(accuracies) < TARGET:
        return f"no ratio: cnn-fast misses {TARGET:.0%}; {lowest}", False
    if math.isinf(np.median(theirs)):
        return f"no ratio: the peer misses {TARGET:.0%} on most seeds; {lowest}", False
    ratio = np.median(theirs) / np.median(ours)
    return f"{ratio:.1f}x sooner (target {SPEED_UP}x); {lowest}", ratio >= SPEED_UP


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer", default="torch")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    data, device = gpubench.load("mnist"), options.device
    for model, backend in (("cnn-fast", "native"), ("cnn", options.peer)):
        gpubench.make(model, backend, device).fit(data.x_train[:1000], data.y_train[:1000])

    rows = []
    for seed in SEEDS:
        fast = gpubench.make("cnn-fast", "native", device, seed=seed)
        start = time.perf_counter()
        fast.fit(data.x_train, data.y_train)
        seconds, accuracy = time.perf_counter() - start, fast.score(data.x_test, data.y_test)
        peer = gpubench.make("cnn", options.peer, device, seed=seed)
        crossing = FirstCrossing(data, device)
        with observing(crossing), contextlib.suppress(Reached):
            peer.fit(data.x_train, data.y_train)
        rows.append((seconds, accuracy, crossing.seconds))
        print(
            f"seed {seed}: cnn-fast {accuracy:.2%} in {seconds:.2f} s; cnn on {options.peer} "
            f"reaches {TARGET:.0%} after {crossing.epochs:.1f} epochs, {crossing.seconds:.2f} s"
        )
    line, met = verdict(*np.transpose(rows))
    print(line)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())

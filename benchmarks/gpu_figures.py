"""The timed steps of gpu_check.py. Times are warm medians of the harness, from host arrays.

Each step prints its findings as it goes, and exits with 1 if one is marked FAILED.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from peers import Pair, paired, pairs

import gpubench
from gpubench.analysis.summary import Row, has_failures
from gpubench.backends import registry
from gpubench.data.readers.named import cache_folder
from gpubench.data.subsets import subset
from gpubench.execute.clock import Clock
from gpubench.families.registry import recipe

MODELS = ("svm", "rf", "bp", "cnn")
LIBRARIES = {"gbt": "xgboost", "logreg": "cuml"}
LIBRARY_ROWS = 10_000
"""On all of MNIST, the references could outlast the step."""
COMPILED_PEERS = ("torch-compile", "jax")
REPEATS = 3
CAP_BYTES = 8 * 10**9
DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")

Findings = Iterator[tuple[str, bool | None]]
"""A line, and whether all is well with it; None for what could not be measured."""


@dataclass(frozen=True)
class Target:
    """For a fit on all of MNIST, on an H100."""

    seconds: float
    peer: str | None = None
    speed_up: float = 0
    accuracy: float = 0


TARGETS = {
    "svm": Target(0.3, "cuml", 3),
    "rf": Target(0.5, "cuml", 2),
    "cnn-fast": Target(0.15, accuracy=0.99),
    "cnn": Target(1, "torch", 5),
    "bp": Target(1, "torch", 10),
}


@dataclass(frozen=True)
class Session:
    out: Path
    rehearse: bool
    fashion: Path | None

    @property
    def device(self) -> str:
        return "cpu" if self.rehearse else "cuda"

    def load(self, source, **options):
        data = gpubench.load(source, **options)
        return subset(data, 100, 100) if self.rehearse else data

    def measure(self, model, data, peers=(), cpu_repeats=0, params=None) -> dict[str, Row]:
        """Rows by engine. With `cpu_repeats`, their parity is with our engine on the CPU."""

        def run(backends, device, repeats):
            out = self.out / f"{data.name}-{model}-{device}"
            options = {"backends": backends, "device": device, "repeats": repeats, "out": out}
            return gpubench.run(model, data=data, params=params, quiet=True, **options)

        results = run(["native", *peers], self.device, REPEATS)
        if cpu_repeats and not self.rehearse:
            on_cpu = run("native", "cpu", cpu_repeats)
            results = replace(results, trials=[*results.trials, *on_cpu.trials])
        return {row.engine: row for row in results.rows}


def described(rows: dict[str, Row]) -> Findings:
    for engine, row in rows.items():
        subject = f"{row.case.dataset} {row.case.model} {engine}"
        if row.status != "ok":
            well = None if row.status == "skipped" else False
            yield f"{subject}: {row.status}: {row.reason}", well
            continue
        parts = [
            f"fit {row.fit_seconds.value:.3g} s",
            f"predict {row.predict_seconds.value:.3g} s",
            f"accuracy {row.test_accuracy.value:.2%}",
        ]
        if row.peak_gpu_bytes:
            parts.append(f"{row.peak_gpu_bytes / 1e9:.1f} GB")
        if row.parity and row.parity.verdict != "reference":
            parity = row.parity
            parts.append(f"parity with {parity.reference} {parity.verdict}: {parity.evidence}")
        yield f"{subject}: {'; '.join([*parts, *row.noise])}", not has_failures([row])


def judged(target: Target, ours: Row, peer: Row | None) -> Findings:
    """A time counts only at the reference's accuracy, and a ratio only at the peer's."""

    def counts(row):
        return row is not None and row.status == "ok" and not has_failures([row])

    model = ours.case.model
    if not counts(ours):
        yield f"{model}: no time to set beside the target of {target.seconds:g} s", False
        return
    seconds = ours.fit_seconds.value
    yield f"{model}: {seconds:.3g} s; target {target.seconds:g} s", seconds <= target.seconds
    if target.accuracy:
        least = min(np.mean(labels == ours.truth) for labels in ours.predictions)
        line = f"{model}: {least:.2%} on its worst seed; target {target.accuracy:.0%}"
        yield line, bool(least >= target.accuracy)
    if target.peer and counts(peer):
        pair = paired(ours, peer)
        line, matches = lead(pair)
        if matches:
            line += f"; target {target.speed_up:g}x"
        yield line, matches and speed_up(pair) >= target.speed_up
    elif target.peer:
        yield f"{model}: no time from {target.peer}; target {target.speed_up:g}x", None


def speed_up(pair: Pair) -> float:
    return pair.peer.fit_seconds.value / pair.ours.fit_seconds.value


def lead(pair: Pair) -> tuple[str, bool]:
    """Our ratio to a peer, which counts only at that peer's accuracy."""
    model, peer = pair.ours.case.model, pair.peer.case.backend
    accuracy = f"accuracy {pair.accuracies}, parity {pair.parity}"
    if not pair.matches:
        return f"{model}: no ratio to {peer}: {accuracy}", False
    return f"{model}: {speed_up(pair):.3g}x {peer} ({accuracy})", True


def usable(session: Session, model: str, peers) -> tuple[list[str], list[tuple[str, None]]]:
    """The peers that can run here, and a finding for each of the others."""
    reasons = {p: registry.unavailable(registry.get(p), model, session.device) for p in peers}
    absent = [(f"{model} {peer}: {reason}", None) for peer, reason in reasons.items() if reason]
    return [peer for peer, reason in reasons.items() if not reason], absent


def targets(session: Session) -> Findings:
    data = session.load("mnist")
    for model, target in TARGETS.items():
        rivals, absent = usable(session, model, [target.peer] if target.peer else [])
        yield from absent
        rows = session.measure(model, data, rivals, cpu_repeats=REPEATS)
        yield from described(rows)
        ours, peer = (rows.get(f"{name}/{session.device}") for name in ("native", target.peer))
        yield from judged(target, ours, peer)


def compiled(session: Session) -> Findings:
    """Eager float32 torch would flatter our graphs and bfloat16. These peers have both."""
    data = session.load("mnist")
    for model in ("bp", "cnn"):
        rivals, absent = usable(session, model, COMPILED_PEERS)
        yield from absent
        rows = session.measure(model, data, rivals)
        yield from described(rows)
        for pair in pairs(list(rows.values())):
            yield lead(pair)


def fashion(session: Session) -> Findings:
    usual = [cache_folder() / "FashionMNIST/raw", DEBIAN_FASHION]
    folder = session.fashion or next((path for path in usual if path.is_dir()), None)
    if folder is None:
        yield "Fashion-MNIST is not here; name its folder with --fashion", None
        return
    data = replace(session.load(folder), name="fashion-mnist")
    for model in MODELS:
        params = {"svm.C": 10, "svm.gamma": 8 / 784} if model == "svm" else None
        yield from described(session.measure(model, data, cpu_repeats=1, params=params))


def floats(session: Session) -> Findings:
    """Each pixel is standardised on its own, so the values lie on no common grid."""
    data = replace(session.load("mnist", scale="standard"), name="standardised-mnist")
    for model in MODELS:
        yield from described(session.measure(model, data, cpu_repeats=1))


def capped(session: Session) -> Findings:
    """This process holds the rest of the card, so the cap binds every library and its context."""
    spare = 0 if session.rehearse else torch.cuda.mem_get_info()[0] - CAP_BYTES
    ballast = torch.empty(max(0, spare), dtype=torch.uint8, device=session.device)
    yield f"holding {ballast.nbytes / 1e9:.1f} GB, to leave at most {CAP_BYTES / 1e9:g}", True
    data = session.load("mnist")
    for model in MODELS:
        yield from described(session.measure(model, data))
    rows = 800 if session.rehearse else 600_000
    data = replace(session.load(f"synthetic:{rows}x100x10"), name=f"{rows}-float-rows")
    yield from described(session.measure("rf", data))


def libraries(session: Session) -> Findings:
    """The families without an engine of ours: each library on the card, against the reference."""
    data = session.load("mnist")
    data = subset(data, min(LIBRARY_ROWS, len(data.y_train)))
    for model, name in LIBRARIES.items():
        if reason := registry.unavailable(registry.get(name), model, session.device):
            yield f"{model} {name}: {reason}", None
            continue
        backends = [recipe(model).family.reference, name]
        options = {"device": sorted({"cpu", session.device}), "out": session.out / model}
        rows = gpubench.run(model, data=data, backends=backends, repeats=1, quiet=True, **options)
        yield from described({row.engine: row for row in rows.rows})


def against_events(name: str, work) -> tuple[str, bool]:
    """A clock that did not wait for the card would read less than the events do."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def bracketed():
        start.record()
        work()
        end.record()

    bracketed()
    _, ours = Clock("cuda").measure(bracketed)
    end.synchronize()
    events = start.elapsed_time(end) / 1e3
    line = f"{name}: our clock {ours:.4f} s, CUDA events {events:.4f} s"
    return line, abs(ours - events) <= 0.001 + 0.01 * events


def clock(session: Session) -> Findings:
    if session.rehearse:
        yield "the CPU has no events to compare the clock with", None
        return
    matrix, data = torch.eye(8192, device="cuda"), session.load("mnist")
    yield against_events("queued products", lambda: [(matrix @ matrix).sum() for _ in range(10)])
    for name in MODELS:
        model = gpubench.make(name, device="cuda")
        yield against_events(f"{name} fit", partial(model.fit, data.x_train, data.y_train))
        yield against_events(f"{name} predict", partial(model.predict, data.x_test))


STEPS = {
    "clock": clock,
    "targets": targets,
    "compiled": compiled,
    "fashion": fashion,
    "float": floats,
    "capped": capped,
    "libraries": libraries,
}
MARKS = {True: "ok", False: "FAILED", None: "not run"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=STEPS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fashion", type=Path)
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    card = "the CPU, as a rehearsal" if options.rehearse else torch.cuda.get_device_name()
    print(f"On {card}, with torch {torch.__version__}")
    failed = False
    session = Session(options.folder, options.rehearse, options.fashion)
    for line, well in STEPS[options.step](session):
        print(f"{MARKS[well]:8}{line}")
        failed |= well is False
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

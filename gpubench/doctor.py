"""What works on this machine, what does not and why, and whether it gives right answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from gpubench import api, devices, diagnosis
from gpubench.analysis.score_intervals import in_points
from gpubench.analysis.summary import Row
from gpubench.backends import registry
from gpubench.backends.base import Backend
from gpubench.data.subsets import subset
from gpubench.errors import UnavailableError
from gpubench.execute import environment
from gpubench.families import registry as families
from gpubench.families.base import ParityRule
from gpubench.report.terminal.findings import Finding

_TRAIN_ROWS, _TEST_ROWS = 1000, 2000
_MAX_LOSS = 0.02
"""On so few rows a seed alone moves the accuracy by more than the parity gate allows."""

CHECK_TITLE = f"Accuracy after {_TRAIN_ROWS:,} rows of MNIST"


def machine() -> list[Finding]:
    facts = environment.of_run([])
    memory = f"{facts['memory_bytes'] / 2**30:.1f} GiB of usable memory"
    versions = ", ".join(f"{name} {version}" for name, version in facts["versions"].items())
    findings = [
        Finding("system", "", f"{facts['os']}, Python {facts['python']}"),
        Finding("versions", "", versions),
        Finding("processor", "", f"{facts['cpu']}, {facts['cores']} usable cores, {memory}"),
    ]
    if driver := diagnosis.survey().driver:
        cuda = diagnosis.dotted(driver.cuda)
        findings.append(Finding("driver", "", f"{driver.version}, up to CUDA {cuda}"))
        for index, card in enumerate(driver.cards):
            size = f", {card.memory_bytes / 2**30:.0f} GiB" if card.memory_bytes else ""
            capability = f"compute capability {diagnosis.dotted(card.capability)}"
            findings.append(Finding(f"card {index}", "", f"{card.name}, {capability}{size}"))
    return findings


def device_findings() -> list[Finding]:
    reasons = {device: devices.unavailable(device) for device in devices.DEVICES}
    return [Finding(name, "no" if why else "ok", why or "") for name, why in reasons.items()]


def backend_findings() -> list[Finding]:
    findings: list[Finding] = []
    for name in registry.names():
        try:
            findings += _offers(registry.get(name))
        except UnavailableError as error:
            findings.append(Finding(name, "no", str(error)))
    faults = families.catalogue().faults
    return findings + [Finding(name, "no", fault) for name, fault in faults.items()]


def _offers(backend: Backend) -> Iterator[Finding]:
    """A line for each device that exists and each reason, with the models that it concerns."""
    by_reason = defaultdict(list)
    for family, offered in backend.devices.items():
        for device in offered:
            if not devices.unavailable(device):
                by_reason[device, backend.unavailable(family, device)].append(family)
    installed = _installed(backend.packages)
    for (device, reason), names in by_reason.items():
        detail = f"{', '.join(names)}{f': {reason}' if reason else installed}"
        yield Finding(f"{backend.name}/{device}", "no" if reason else "ok", detail)
    if not by_reason:
        needed = dict.fromkeys(name for offered in backend.devices.values() for name in offered)
        yield Finding(backend.name, "no", f"needs the device {' or '.join(needed)}{installed}")


def _installed(packages: Sequence[str]) -> str:
    found = []
    for package in packages:
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{package} {metadata.version(package)}")
    return f" ({', '.join(found)})" if found else ""


def check() -> list[Finding]:
    """Run each family's first recipe on each usable back end and device, through the harness."""
    data = subset(api.load("mnist"), _TRAIN_ROWS, _TEST_ROWS)
    usable = [f.subject.partition("/")[0] for f in backend_findings() if f.status == "ok"]
    models = _checked_models()
    params = {
        f"{model}.{name}": value
        for model in models
        for name, value in families.recipe(model).family.quick_changes.items()
    }
    with TemporaryDirectory() as folder:
        out = Path(folder, "check")
        rows = api.run(
            models, data=data, backends=usable, params=params, repeats=1, out=out, quiet=True
        ).rows
    return [judge(row, rows) for row in rows if row.status != "skipped"]


def _checked_models() -> list[str]:
    known = families.catalogue().families.values()
    return [next(iter(family.recipes)) for family in known if family.recipes]


def judge(row: Row, rows: Sequence[Row]) -> Finding:
    subject = f"{row.case.model} {row.engine}"
    if row.status != "ok" or row.test_accuracy is None:
        return Finding(subject, "FAILED", f"{row.status}: {row.reason}")
    accuracy = row.test_accuracy.value
    if row.parity is None or row.parity.verdict == "reference":
        role = "the reference" if row.parity else "with nothing to compare it to"
        return Finding(subject, "ok", f"{accuracy:.1%}, {role}")
    if families.family(row.case.family).parity is ParityRule.SAME_ANSWERS:
        passed, evidence = row.parity.verdict == "pass", row.parity.evidence
    else:
        reference = next(
            r for r in rows if (r.label, r.engine) == (row.label, row.parity.reference)
        )
        gain = row.gain_over(reference)
        passed, evidence = gain.high >= -_MAX_LOSS, in_points(gain)
    detail = f"{accuracy:.1%}; against {row.parity.reference}, {evidence}"
    return Finding(subject, "ok" if passed else "FAILED", detail)

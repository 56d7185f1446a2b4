"""Rewrites requirements.txt with the newest versions that resolve together.

Run it on Linux with the image's Python, 3.12, and a current pip: python docker/pin.py
"""

import json
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The image builds gpubench with hatchling, and collecting its tests imports hypothesis.
WANTED = [f"{HERE.parent}[cuda]", "hatchling", "hypothesis"]

resolve = ["pip", "install", "--quiet", "--dry-run", "--ignore-installed", "--report=-", *WANTED]
report = json.loads(subprocess.check_output([sys.executable, "-m", *resolve]))
packages = (item["metadata"] for item in report["install"])
pins = {re.sub(r"[-_.]+", "-", package["name"]).lower(): package["version"] for package in packages}
lines = [f"{name}=={pins[name]}\n" for name in sorted(pins.keys() - {"gpubench"})]
(HERE / "requirements.txt").write_text("".join(["# Written by pin.py.\n", *lines]), "utf-8")

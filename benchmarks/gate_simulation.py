"""How often `gpubench compare` trips on simulated runs. From the repository's root:

python -m benchmarks.gate_simulation
"""

from dataclasses import replace

from tests.analysis.simulation import Scenario, trip_rate

FIVE = Scenario(repeats=5, seconds=2)
SCENARIOS = {
    "10 repeats of 1 s": Scenario(),
    "10 repeats of 0.1 s": Scenario(seconds=0.1),
    "5 repeats of 2 s": FIVE,
    "3 repeats of 4 s": Scenario(repeats=3, seconds=4),
    "5 repeats of 2 s, 15% noise": replace(FIVE, noise=0.15),
    "5 repeats of 2 s, 5% drift": replace(FIVE, drift=0.05),
    "5 repeats of 2 s, accuracy varies by 0.4 points": replace(FIVE, seed_spread=0.004),
}


def main() -> None:
    print("| runs | nothing changed | 25% slower | one point less |\n|---|--:|--:|--:|")
    for name, scenario in SCENARIOS.items():
        changes = [scenario, replace(scenario, slowdown=0.25), replace(scenario, drop=0.01)]
        rates = " | ".join(f"{trip_rate(change):.1%}" for change in changes)
        print(f"| {name} | {rates} |", flush=True)


if __name__ == "__main__":
    main()

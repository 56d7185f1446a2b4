"""How often `gpubench compare` trips on simulated runs. From the repository's root:

python -m benchmarks.gate_simulation
"""

from dataclasses import replace

from tests.results.simulation import Scenario, trip_rate

SCENARIOS = {
    "10 repeats": Scenario(),
    "5 repeats": Scenario(repeats=5),
    "3 repeats": Scenario(repeats=3),
    "5 repeats, 15% noise": Scenario(repeats=5, noise=0.15),
    "5 repeats, 5% drift": Scenario(repeats=5, drift=0.05),
    "5 repeats, accuracy varies by 0.4 points": Scenario(repeats=5, seed_spread=0.004),
}


def main() -> None:
    print("| runs | nothing changed | 25% slower | one point less |\n|---|--:|--:|--:|")
    for name, scenario in SCENARIOS.items():
        changes = [scenario, replace(scenario, slowdown=0.25), replace(scenario, drop=0.01)]
        rates = " | ".join(f"{trip_rate(change):.1%}" for change in changes)
        print(f"| {name} | {rates} |", flush=True)


if __name__ == "__main__":
    main()

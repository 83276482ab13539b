"""False markers, power and coverage of both tests, on simulated systems whose true CCC is known.

python -m perf.calibration [COLUMNS]
"""

import sys

from tabulate import tabulate

from benchmark.scoring.significance import TESTS
from tests.scoring.simulation import BETTER_SLOPE, SLOPE, Scenario, simulate, true_ccc

SCENARIOS = (
    *(Scenario(speakers) for speakers in (6, 10, 20, 50)),
    Scenario(6, clips=700, remark="700 clips each"),
    Scenario(6, size_spread=1, remark="unequal sizes"),
    Scenario(20, size_spread=1, remark="unequal sizes"),
    Scenario(10, size_spread=2, remark="very unequal sizes"),
    Scenario(3),
    Scenario(2),
    Scenario(10, seeds=2),
    Scenario(50, seeds=2),
    Scenario(50, seeds=2, seed_effect=3, remark="3x seed effect"),
    Scenario(50, unknown=1, remark="2% of clips unattributed"),
    Scenario(10, seed_effect=3, remark="3x seed effect"),
    Scenario(10, seeds=1, seed_effect=0, stochastic=False, remark="fixed systems"),
    Scenario(6, seeds=1, clips=700, seed_effect=0, stochastic=False, remark="fixed systems, 700 clips each"),
    Scenario(6, seeds=1, clips=700, remark="700 clips each"),
    Scenario(6, clips=700, unknown=6, remark="700 clips each, speakers unknown"),
    # What the last two would give if they were tested all the same.
    Scenario(6, seeds=1, clips=700, stochastic=False, remark="700 clips each, wrongly called fixed"),
    Scenario(50, seeds=1, stochastic=False, remark="wrongly called fixed"),
    Scenario(6, clips=700, one_clip_each=True, remark="700 clips each, every clip called a speaker"),
)


def main(columns: int = 2000) -> None:
    print(
        f"True CCC {true_ccc(SLOPE, SCENARIOS[0]):.3f}; {true_ccc(BETTER_SLOPE, SCENARIOS[0]):.3f} for power."
    )
    print(f"{columns} columns a row. Per cent, as speakers / subsets.\n")
    rows = []
    for scenario in SCENARIOS:
        rates = simulate(scenario, columns)
        row = {"speakers": scenario.speakers, "seeds": scenario.seeds, "variant": scenario.remark}
        for _, measure in rates:
            row[measure] = " / ".join(f"{100 * rates[test, measure]:.1f}" for test in TESTS).replace(
                "nan", "none"
            )
        rows.append(row)
    print(tabulate(rows, headers="keys", tablefmt="github"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

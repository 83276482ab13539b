"""False markers, power and coverage of both tests, on simulated systems whose true scores are known.

python -m perf.calibration [COLUMNS] [ccc|fixed|uar|metrics|ranking|best|choice|finetuning|groups]
"""

import sys
from collections.abc import Sequence

from tabulate import tabulate

from benchmark.scoring.significance import TESTS
from tests.scoring import simulation
from tests.scoring.simulation import Scenario

OF_CCC = (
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
AGAINST_FIXED = tuple(Scenario(speakers, seeds) for seeds in (2, 3) for speakers in (10, 50, 200))
EVEN, SKEWED = (0.25, 0.25, 0.25, 0.25), (0.7, 0.15, 0.1, 0.05)
OF_UAR = (
    *(Scenario(speakers, class_mix=EVEN) for speakers in (6, 10, 20, 50)),
    Scenario(6, clips=700, class_mix=EVEN, remark="700 clips each"),
    Scenario(6, class_mix=SKEWED, remark="classes of 70% to 5%"),
    Scenario(6, size_spread=1, class_mix=EVEN, remark="unequal sizes"),
    Scenario(10, size_spread=2, class_mix=EVEN, remark="very unequal sizes"),
    Scenario(6, class_mix=EVEN, last_class_speakers=1, remark="a class from one speaker"),
    Scenario(20, class_mix=EVEN, last_class_speakers=1, remark="a class from one speaker"),
    Scenario(20, class_mix=EVEN, last_class_speakers=2, remark="a class from two speakers"),
    Scenario(3, class_mix=EVEN),
    Scenario(2, class_mix=EVEN),
    Scenario(50, seeds=2, class_mix=EVEN),
    Scenario(6, seeds=1, seed_effect=0, stochastic=False, class_mix=EVEN, remark="fixed systems"),
    Scenario(
        6, seeds=1, clips=8, seed_effect=0, stochastic=False, class_mix=EVEN, remark="fixed, 8 clips each"
    ),
)
OF_OTHER_METRICS = tuple(
    Scenario(speakers, class_mix=mix, metric=metric, remark=f"{metric}, {name}")
    for metric in ("macro_f1", "accuracy")
    for speakers, mix, name in ((6, EVEN, "even"), (6, SKEWED, "70% to 5%"), (50, SKEWED, "70% to 5%"))
)
# With the numbers of best systems and of those behind them.
GAPS = (
    *((Scenario(10), 1, worse) for worse in (1, 5, 11)),
    (Scenario(10), 3, 9),
    (Scenario(10), 12, 0),
    (Scenario(50), 1, 11),
    (Scenario(50), 12, 0),
    (Scenario(10, class_mix=EVEN), 1, 11),
    (Scenario(10, class_mix=EVEN), 12, 0),
)
# The speakers of each corpus, and how many times each corpus stands in the matrix.
MATRICES = (([10, 10, 10], 1), ([2, 9, 10, 18, 24], 1), ([2, 2, 2], 1), ([10], 3))
# With the number of systems.
CHOICES = ((Scenario(10), 2), (Scenario(10), 8), (Scenario(50), 8), (Scenario(10, class_mix=EVEN), 8))
# Speakers, seeds, each system's fine-tuning (a dash if it is frozen), and how it is run and tested.
FINETUNINGS = (
    *((speakers, 3, models, {}) for models in ("-a", "ab", "aa") for speakers in (10, 50)),
    (24, 3, "abcd", {}),
    (24, 3, "-aaa", {}),
    *((24, seeds, "-a", {}) for seeds in (2, 5)),
    (24, 3, "aa", {"once": True}),
    (24, 3, "abcd", {"once": True}),
    (24, 3, "abcd", {"once": True, "told": False}),
)
# The speakers, and how many are in the first group. With None, all are in both.
GROUPS = ((4, 2), (10, 5), (24, 12), (20, 2), (20, 4), (3, None), (10, None))


def _columns(scenarios: Sequence[Scenario], columns: int) -> list[dict]:
    rows = []
    for scenario in scenarios:
        rates = simulation.simulate(scenario, columns)
        row = {"speakers": scenario.speakers, "seeds": scenario.seeds, "variant": scenario.remark}
        for _, measure in rates:
            both = " / ".join(f"{100 * rates[test, measure]:.1f}" for test in TESTS)
            row[measure] = both.replace("nan", "none")
        rows.append(row)
    return rows


def _against_fixed(columns: int) -> list[dict]:
    rows = []
    for scenario in AGAINST_FIXED:
        false, power = (f"{100 * rate:.1f}" for rate in simulation.simulate_against_fixed(scenario, columns))
        rows.append(
            {"speakers": scenario.speakers, "seeds": scenario.seeds, "false marker": false, "power": power}
        )
    return rows


def _rankings(count: int) -> list[dict]:
    rows = []
    for speakers, copies in MATRICES:
        false, covered = (
            f"{100 * rate:.1f}" for rate in simulation.simulate_ranking(speakers, copies, count)
        )
        rows.append({"speakers": speakers, "copies": copies, "false lead": false, "coverage": covered})
    return rows


def _gaps_to_best(count: int) -> list[dict]:
    rows = []
    for scenario, best, worse in GAPS:
        row = {"score": "UAR" if scenario.class_mix else "CCC", "speakers": scenario.speakers}
        rates = simulation.simulate_best(scenario, best, worse, count)
        rows.append(row | {"best": best, "behind": worse} | {k: f"{100 * v:.1f}" for k, v in rates.items()})
    return rows


def _choices(count: int) -> list[dict]:
    rows = []
    for scenario, systems in CHOICES:
        rates = simulation.simulate_choice(scenario, systems, count)
        row = {
            "score": "UAR" if scenario.class_mix else "CCC",
            "speakers": scenario.speakers,
            "systems": systems,
        }
        rows.append(row | {name: f"{100 * rate:.1f}" for name, rate in rates.items()})
    return rows


def _finetunings(count: int) -> list[dict]:
    rows = []
    for speakers, seeds, models, how in FINETUNINGS:
        rates = simulation.simulate_finetuning(
            Scenario(speakers, seeds, class_mix=EVEN), models, count, **how
        )
        row = {"speakers": speakers, "seeds": seeds, "fine-tunings": models, "how": how or ""}
        rows.append(row | {name: f"{100 * rate:.1f}".replace("nan", "none") for name, rate in rates.items()})
    return rows


def _gaps(count: int) -> list[dict]:
    rows = []
    for speakers, in_first in GROUPS:
        row = {"speakers": f"{in_first} and {speakers - in_first}" if in_first else f"{speakers} in both"}
        for score, mix in ("CCC", ()), ("UAR", EVEN):
            false, power = simulation.simulate_gap(Scenario(speakers, class_mix=mix), in_first, count)
            row |= {f"false gap, {score}": f"{100 * false:.1f}", f"power, {score}": f"{100 * power:.1f}"}
        rows.append(row)
    return rows


def main(columns: str = "2000", *wanted: str) -> None:
    count = int(columns)
    tables = {
        "ccc": lambda: _columns(OF_CCC, count),
        "fixed": lambda: _against_fixed(count),
        "uar": lambda: _columns(OF_UAR, count),
        "metrics": lambda: _columns(OF_OTHER_METRICS, count),
        "best": lambda: _gaps_to_best(count),
        "ranking": lambda: _rankings(count),
        "choice": lambda: _choices(count),
        "finetuning": lambda: _finetunings(count),
        "groups": lambda: _gaps(count),
    }
    print(f"{count} columns a row. Per cent, as speakers / subsets.")
    for name in wanted or tables:
        print(
            f"\n{name}\n{tabulate(tables[name](), headers='keys', tablefmt='github', disable_numparse=True)}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

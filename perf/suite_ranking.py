"""How closely the suite ranks systems as the whole corpora do, when each is left out in turn.

python -m perf.suite_ranking [--upstreams NAME...] [--corpora NAME...]

A system is an upstream of perf.entries, adapted or unadapted. Features in BENCHMARK_CACHE are reused.
"""

from argparse import ArgumentParser

import pandas as pd

from benchmark.board import suite
from benchmark.board.entrant import Entrant
from benchmark.corpora.study import load_study
from benchmark.recipe.schema import Recipe
from benchmark.runner.cluster.settings import Cluster
from benchmark.runner.execute import session
from benchmark.runner.run import compute
from benchmark.support.home import data_folder
from perf.entries import ENTRANTS
from perf.real_speech import FIVE


def uar(recipe: Recipe, **changes: object) -> pd.Series:
    """By upstream, strategy and corpus."""
    recipe = recipe.model_copy(update={"seeds": [0], **changes})
    with session() as store:
        computed = compute(recipe, load_study(recipe.design, data_folder()), store, None, "auto", Cluster())
    if failures := computed.execution.failures:
        raise RuntimeError(failures)
    rows, cell = computed.predictions.dropna(subset="emotion"), ["upstream", "strategy", "corpus"]
    hits = rows.assign(hit=rows["emotion"] == rows["emotion_pred"])
    return hits.groupby([*cell, "emotion"])["hit"].mean().groupby(cell).mean()


def both_ways(name: str, corpora: list[str]) -> pd.DataFrame:
    upstream, options = ENTRANTS[name]
    recipes = Entrant.of(upstream, name, "AUTO", options, "auto").recipes()
    left_out, targets = recipes[suite.LEFT_OUT], recipes[suite.TARGETS]
    small = [uar(left_out)]
    if tested := {key: spec for key, spec in targets.targets.items() if key in corpora}:
        small.append(uar(targets, targets=tested).loc[:, :, list(tested)])  # not a source's own test split
    specs = left_out.corpora | targets.targets
    whole = uar(left_out, corpora={key: specs[key].model_copy(update={"clip_list": None}) for key in corpora})
    return pd.DataFrame({"suite": pd.concat(small).loc[whole.index], "whole": whole})


def main(upstreams: list[str], corpora: list[str]) -> None:
    cells = pd.concat(both_ways(name, corpora) for name in upstreams)
    systems = cells.groupby(["upstream", "strategy"]).mean().sort_values("whole", ascending=False)
    print(systems.round(3).to_string())
    for name, table in ("systems", systems), ("cells", cells):
        correlation, gaps = table.corr("spearman").iloc[0, 1], table["suite"] - table["whole"]
        print(
            f"Over {len(table)} {name}: Spearman's correlation {correlation:.2f}, "
            f"mean gap {gaps.mean():+.3f}, mean absolute gap {gaps.abs().mean():.3f}"
        )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    of_open = ["whisper-small", "wav2vec2-base-960h", "fbank"]
    parser.add_argument("--upstreams", nargs="+", choices=ENTRANTS, default=of_open)
    parser.add_argument("--corpora", nargs="+", choices=suite.corpora(), default=FIVE)
    main(**vars(parser.parse_args()))

"""Draws the suite's lists of clips into recipes/suite. Other lists are another version of the suite.

python -m perf.draw_suite
"""

from collections import Counter
from hashlib import sha256
from pathlib import Path

import pandas as pd

from benchmark.board.sums import FEWEST_CLIPS
from benchmark.corpora.listed import clip_hash
from benchmark.corpora.tables.raters import majority
from perf.real_speech import CLASSES, corpus_table

FOLDER = Path(__file__).parents[1] / "recipes" / "suite"


def candidates(corpus: str) -> pd.DataFrame:
    """In the order of their hashes, which is as good as random."""
    table = corpus_table(corpus)
    return table[table["emotion"].isin(CLASSES)].assign(clip=table["id"].map(clip_hash)).sort_values("clip")


def of_each_speaker(table: pd.DataFrame, clips: int) -> pd.DataFrame:
    """So many of each class."""
    return table.groupby(["speaker", "emotion"]).head(clips)


def in_turn(table: pd.DataFrame, per_class: int, at_once: int = 1) -> pd.DataFrame:
    """For speakers with uneven classes. Whoever has given least of a class, and then in all, gives next."""
    drawn, given = [], Counter[object]()
    for emotion in CLASSES:
        left = table[table["emotion"] == emotion]
        for _ in range(per_class // at_once):
            able = [name for name, own in left.groupby("speaker", sort=False) if len(own) >= at_once]
            speaker = min(able, key=lambda name: (given[name, emotion], given[name]))
            drawn += [*left.index[left["speaker"] == speaker][:at_once]]
            left = left.drop(drawn[-at_once:])
            given.update([speaker, (speaker, emotion)])
    return table.loc[drawn]


def some_speakers(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """Among those who have every class."""
    whole = [name for name, own in table.groupby("speaker") if own["emotion"].nunique() == len(CLASSES)]
    return table[table["speaker"].isin(sorted(whole, key=clip_hash)[:count])]


def emotale() -> dict[str, pd.DataFrame]:
    """English to learn attributes from, and Danish to adapt on and to test. Classes take them all."""
    table = candidates("emotale")
    english, tested = table["language"] == "en", table["split"] == "test"
    en = of_each_speaker(table[english & ~tested], 2)
    da = pd.concat([of_each_speaker(table[~english & own], n) for own, n in ((~tested, 1), (tested, 3))])
    return {"emotale_en": en, "emotale_da": da, "emotale": pd.concat([en, da])}


def ased() -> dict[str, pd.DataFrame]:
    """The mostly neutral list has seven neutral clips of a speaker, and one of each other class."""
    table = candidates("ased")
    even, neutral = of_each_speaker(some_speakers(table, 24), 1), table[table["emotion"] == "neutral"]
    able = some_speakers(even[even["speaker"].map(neutral["speaker"].value_counts()) >= 7], 16)
    more = of_each_speaker(neutral[neutral["speaker"].isin(able["speaker"])], 7)
    return {"ased": even, "ased_neutral": pd.concat([able, more]).drop_duplicates("clip")}


def crema_d() -> pd.DataFrame:
    """With each file's Git LFS pointer, so that these clips alone can be downloaded."""
    table = candidates("crema_d")
    table = of_each_speaker(table[~table["id"].str.endswith("_X")], 1)  # the tables name that file otherwise
    heard = corpus_table("crema_d", labels="heard")["emotion"].map(Counter).map(majority).isin(CLASSES)
    table = some_speakers(
        table[heard[table.index].groupby(table["speaker"]).transform("sum") >= FEWEST_CLIPS], 48
    )
    files = [Path(path).read_bytes() for path in table["path"]]
    return table.assign(sha256=[sha256(file).hexdigest() for file in files], bytes=[*map(len, files)])


def main() -> None:
    lists = {
        "emodb": in_turn(candidates("emodb"), 28),
        "ravdess": in_turn(candidates("ravdess"), 36),
        "nemo": of_each_speaker(candidates("nemo"), 3),
        "tess": of_each_speaker(candidates("tess"), 6),
        "urdu": in_turn(candidates("urdu"), 18, at_once=FEWEST_CLIPS),
        "crema_d": crema_d(),
        **emotale(),
        **ased(),
    }
    for name, table in lists.items():
        columns = table.sort_values("clip").filter(["clip", "sha256", "bytes"])
        columns.to_csv(FOLDER / f"{name}.csv", index=False, lineterminator="\n")
        print(f"{name}: {len(table)} clips of {table['speaker'].nunique()} speakers")


if __name__ == "__main__":
    main()

"""`corpus` and `segment`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from benchmark.cli.shared import Assignments, Audio, Data, PerChannel, assignments
from benchmark.support.home import data_folder


def corpus(
    kind: Annotated[str, Argument(help="A reader from `benchmark list`, or file.py:Class.")],
    path: Annotated[Path | None, Argument(help="Its folder or manifest.", show_default="<data>/KIND")] = None,
    scale: Annotated[tuple[float, float] | None, Option(help="The rating scale.", metavar="LOW HIGH")] = None,
    out: Annotated[Path | None, Option(help="Write it as a manifest, with labels in 0..1.")] = None,
    attributes: Annotated[
        str | None, Option(help="The rated columns, in place of the paper's three.", metavar="A,B")
    ] = None,
    root: Annotated[Path | None, Option(help="Where a table's paths start.")] = None,
    pattern: Annotated[str | None, Option(help="Labels in names, as '{emotion}/{speaker}_*'.")] = None,
    data: Data = None,
    options: Assignments = None,
) -> None:
    """Check and summarise a corpus. --set takes any key of its recipe entry, as in columns.path=File."""
    from benchmark.corpora.describe import describe_corpus
    from benchmark.corpora.spec import CorpusSpec
    from benchmark.recipe.label_keys import LabelKeys
    from benchmark.recipe.validation import validate

    flags = {
        "corpus": kind,
        "path": path and path.absolute(),
        "scale": scale,
        "root": root,
        "pattern": pattern,
    }
    settings = assignments(options, **{key: value for key, value in flags.items() if value is not None})
    space = validate(LabelKeys, {"attributes": attributes}, kind).space
    spec = validate(CorpusSpec, settings, kind)
    print(describe_corpus(spec, data_folder(data), out, space.attributes))


def segment(
    recordings: Audio,
    out: Annotated[Path, Option(help="The manifest to write.")],
    min_seconds: Annotated[float, Option(help="Leave out shorter turns.")] = 1.0,
    max_seconds: Annotated[float, Option(help="Split longer turns.")] = 11.0,
    min_snr: Annotated[
        float, Option(help="The lowest estimated SNR to keep, in dB.", show_default="any")
    ] = -math.inf,
    per_channel: PerChannel = False,
    sample: Annotated[int | None, Option(help="Keep a random N segments.", metavar="N")] = None,
    seed: Annotated[int, Option(help="Of the sample.", min=0)] = 0,
) -> None:
    """Cut long recordings into a manifest of speech segments."""
    from benchmark.corpora.segment.cut import segment

    print(
        segment(
            recordings,
            out,
            min_seconds=min_seconds,
            max_seconds=max_seconds,
            min_snr=min_snr,
            per_channel=per_channel,
            sample=sample,
            seed=seed,
        )
    )

"""`extract`, `export` and `predict`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import benchmark
from benchmark.cli.shared import (
    Assignments,
    Audio,
    Checkpoint,
    Device,
    KeepLayers,
    PerChannel,
    Precision,
    assignments,
)
from benchmark.cli.stdout import use_utf8
from benchmark.corpora.tables.names import number
from benchmark.support.escape import plain_text, spreadsheet_text
from benchmark.support.files import output_file


def extract(
    upstream: Annotated[str, Argument(help="A name from `benchmark list`, or file.py:Class.")],
    audio: Audio,
    out: Annotated[Path, Option(help="A .npz file for the arrays `ids` and `features`.")],
    checkpoint: Checkpoint = None,
    keep_layers: KeepLayers = None,
    layer: Annotated[str, Option(help="A number from 0, last, or all.")] = "last",
    std: Annotated[bool, Option("--std", help="Follow each mean with the deviation over time.")] = False,
    precision: Precision = "auto",
    device: Device = "auto",
    options: Assignments = None,
) -> None:
    """Save each file's features: a layer's mean over time."""
    import numpy as np

    given: dict[str, Any] = {"checkpoint": checkpoint, "keep_layers": keep_layers, "precision": precision}
    given |= {"layer": int(layer) if layer.isdecimal() else layer, "std": std, "device": device}
    given |= assignments(options)
    with output_file(out, ".npz") as temporary:
        ids, features = benchmark.extract(upstream, audio, **given)
        with temporary.open("wb") as file:
            np.savez(file, ids=ids, features=features)
    print(f"Wrote {' x '.join(f'{size:,}' for size in features.shape)} features to {out}", file=sys.stderr)


def export(
    run: Annotated[Path, Argument(help="A run's folder.")],
    upstream: Annotated[str, Option(help="As named on the leaderboard.")],
    strategy: Annotated[str, Option(help="As named on the leaderboard.")],
    out: Annotated[Path, Option(help="A new folder.")],
    source: Annotated[str | None, Option(help="In a matrix: a corpus, or `others`.")] = None,
    target: Annotated[str | None, Option(help="Which target's model, if each has its own.")] = None,
    seed: Annotated[int | None, Option(help="Which seed's model.", show_default="the first")] = None,
    fold: Annotated[int, Option(help="Which fold's model, if the target has folds.")] = 0,
    format: Annotated[
        Literal["native", "onnx"], Option(help="native is for `benchmark predict`, and onnx for onnxruntime.")
    ] = "native",
) -> None:
    """Write a trained model as a self-contained folder."""
    which: dict[str, Any] = {"source": source, "target": target, "seed": seed, "fold": fold}
    benchmark.export_model(run, out, upstream=upstream, strategy=strategy, format=format, **which)
    print(f"Wrote the model and its card to {out}", file=sys.stderr)


def predict(
    model: Annotated[Path, Argument(help="A folder from `benchmark export`.")],
    audio: Annotated[list[Path], Argument(help="Audio files, folders of them, or manifests.")],
    out: Annotated[Path | None, Option(help="A .csv file.", show_default="stdout")] = None,
    window: Annotated[float | None, Option(help="Score windows of this many seconds.")] = None,
    hop: Annotated[float | None, Option(help="Seconds between windows.", show_default="the window")] = None,
    mix: Annotated[
        str | None,
        Option(
            help="How common the classes are: even, or as neutral=0.8,anger=0.1.", show_default="the model's"
        ),
    ] = None,
    timeline: Annotated[Path | None, Option(help="Cut into turns, and draw them in this .html file.")] = None,
    per_channel: PerChannel = False,
    per_speaker: Annotated[
        bool, Option("--per-speaker", help="Score against each speaker's baseline.")
    ] = False,
    precision: Precision = "auto",
    device: Device = "auto",
    trust_code: Annotated[bool, Option("--trust-code", help="Run the plugin code in the folder.")] = False,
) -> None:
    """Score audio with an exported model: attributes on 0..1, and classes."""
    use_utf8()
    with output_file(out, ".csv") if out else nullcontext(sys.stdout) as destination:
        loaded = benchmark.load_model(model, device=device, precision=precision, trust_code=trust_code)
        by = {"per_channel": per_channel, "per_speaker": per_speaker}
        table = loaded.predict_files(audio, window=window, hop=hop, mix=mix, timeline=timeline, **by)
        if timeline:
            print(plain_text(f"Wrote the timeline to {timeline}"), file=sys.stderr)
            if not out and sys.stdout.isatty():  # the rows would push the notes off the screen
                return
        for name in table.select_dtypes(exclude="number"):
            table[name] = table[name].map(_inert, na_action="ignore")
        table.rename(columns=spreadsheet_text).to_csv(destination, index=False)


def _inert(cell: str) -> str:
    """A manifest's cells are text, and its -1.5 must still be read as a number."""
    return spreadsheet_text(cell) if number(cell) is None else cell

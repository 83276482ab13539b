"""`adapt`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import benchmark
from benchmark.cli.shared import Device, Precision
from benchmark.support.escape import plain_text


def adapt(
    model: Annotated[Path, Argument(help="An export of AUTO, such as runs/starter/model.")],
    audio: Annotated[
        list[Path], Argument(help="Audio files, folders, or manifests, whose labels are shots.")
    ],
    out: Annotated[Path, Option(help="A new folder, or one that `adapt` wrote.")],
    mix: Annotated[
        str | None, Option(help="How common the classes are: even, or as neutral=0.8,anger=0.1.")
    ] = None,
    per_channel: Annotated[bool, Option("--per-channel", help="Each channel is a speaker.")] = False,
    scale: Annotated[tuple[float, float] | None, Option(help="Of any ratings.", metavar="LOW HIGH")] = None,
    precision: Precision = "auto",
    device: Device = "auto",
    trust_code: Annotated[bool, Option("--trust-code", help="Run the plugin code in the folder.")] = False,
) -> None:
    """Adapt an exported model to your own audio, with few labels or none."""
    loading: dict[str, Any] = {"device": device, "precision": precision, "trust_code": trust_code}
    adapted = benchmark.adapt(model, audio, out=out, mix=mix, per_channel=per_channel, scale=scale, **loading)
    print(adapted, flush=True)
    flags = ["--per-channel"] * per_channel + ["--trust-code"] * trust_code
    command = ["benchmark", "predict", *map(str, [out, *audio[:1]]), *flags, "--timeline", "timeline.html"]
    lines = ["", f"Wrote the model and its card to {out}. Next:", f"  {shlex.join(command)}"]
    if adapted.to_label:
        file = adapted.to_label if out.is_absolute() else os.path.relpath(adapted.to_label)
        lines.append(
            f"To improve it, label the clips in {file}, and repeat this command with that file added."
        )
    print(*map(plain_text, lines), sep="\n", file=sys.stderr)

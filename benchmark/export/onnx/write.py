"""Writes a loaded model as one ONNX graph, and proves that the graph gives the model's scores."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxscript import ir

from benchmark.audio.voice import utterance
from benchmark.contracts import SAMPLE_RATE
from benchmark.contracts.downstream import Features
from benchmark.export.model import GRAPH, EmotionModel
from benchmark.export.onnx.join import joined, save
from benchmark.export.onnx.trace import layers_read, trace_hearing, trace_scores, trace_window
from benchmark.features.predict import under_mix
from benchmark.features.probes import probe_clip
from benchmark.support.errors import UserError, describe
from benchmark.support.progress import note

TOLERANCE = 1e-3
_LONGEST_CHECK_SECONDS = 120.0  # for an upstream whose window has no end


def write_graph(model: EmotionModel, folder: Path) -> None:
    """`model` must be on the CPU, in fp32."""
    try:
        note("Tracing the model.")
        save(_graph(model), folder / GRAPH)
        note("Checking the graph against the model.")
        _verify(model, folder / GRAPH)
    except (UserError, OSError):
        raise
    except Exception as error:  # torch's exporter and onnxruntime each have their own types
        cause = describe(_first_cause(error)).splitlines()[0]
        raise UserError(
            f"This model can't be made into an ONNX graph, so nothing was written. {cause}"
        ) from error


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error


@torch.no_grad()
def _graph(model: EmotionModel) -> ir.Model:
    space = model.space
    names = {"attributes": space.attributes, "classes": space.classes}
    columns = {"attributes": space.attribute_columns, "classes": space.class_columns}
    names = {output: own for output, own in names.items() if own}
    with model.encoder.abridged():
        features = model.features_of(probe_clip())

    def head(features: Features) -> torch.Tensor:
        return under_mix(model.head(features), model.mix)

    layers = layers_read(head, features)
    parts = {
        "Scores": trace_scores(head, features, layers, [columns[name] for name in names], model.audio),
        "Window": trace_window(model.encoder, layers),
        "Hear": trace_hearing(model.audio),
    }
    longest = int(min(model.encoder.max_seconds * SAMPLE_RATE, 2**62))
    graph = joined(parts, longest, {output: len(own) for output, own in names.items()})
    graph.metadata_props.update({output: json.dumps(own) for output, own in names.items()})
    graph.metadata_props["sample_rate"] = str(SAMPLE_RATE)
    return graph


def _verify(model: EmotionModel, file: Path) -> None:
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    for name, wave in _checks(model.encoder.max_seconds).items():
        expected, found = model.scores_of(wave), np.concatenate(session.run(None, {"wave": wave}))
        gap = np.where(np.isnan(expected) & np.isnan(found), 0, np.abs(found - expected)).max()
        if not gap <= TOLERANCE:
            raise UserError(
                f"The ONNX graph's scores differ from the model's by {gap:.2g} on {name}, and {TOLERANCE} is "
                "allowed, so nothing was written. Export it without --format onnx."
            )


def _checks(window_seconds: float) -> dict[str, np.ndarray]:
    """Synthetic speech. The longest changes its voice and level halfway, so that its windows differ."""
    rng = np.random.default_rng(0)
    half = min(window_seconds, _LONGEST_CHECK_SECONDS) / 2 + 0.26
    calm, excited = utterance(rng, half, 0.1, 0.3, 0.2, 0), utterance(rng, half, 0.9, 0.7, 0.8, 1)
    speech = [
        probe_clip()[2_500:2_700],
        utterance(rng, 0.573, 0.7, 0.2, 0.9, 2),
        np.pad(utterance(rng, 3.1, 0.4, 0.9, 0.4, 3), 8_000),
        np.concatenate([calm, excited[1:]]),
    ]
    checks = {f"{len(wave) / SAMPLE_RATE:.2f} s of speech": wave for wave in speech}
    return checks | {"silence": np.zeros(SAMPLE_RATE // 2, np.float32)}

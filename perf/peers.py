"""transformers' models in OpenVINO, onnxruntime and CTranslate2, which need the `perf` extra.

Each takes one clip at a time, since padding a batch would change wav2vec2-base's and Whisper's features.
"""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from benchmark import SAMPLE_RATE
from benchmark.audio.clip import Clip
from benchmark.audio.decode import read_start
from perf.stock import EveryLayer

# Both report to their makers unless told not to, as soon as they are imported.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1")

Forward = Callable[[np.ndarray], Sequence[np.ndarray | Tensor]]  # to layers of (1, frames, width)


def cached(folder: Path, write: Callable[[Path], object]) -> Path:
    """`write` fills the folder, unless an earlier call has finished doing so."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as draft:
            write(Path(draft))
            Path(draft).rename(folder)
    return folder


class Peer:
    """transformers itself, in fp32, which is the reference. An engine overrides the three steps."""

    name = "transformers"
    gap = ""  # why `precisions` may be empty

    def __init__(self, checkpoint: str, folder: Path) -> None:
        from transformers import AutoConfig, AutoFeatureExtractor

        self.checkpoint, self.folder = checkpoint, folder / str(self)
        self.config = AutoConfig.from_pretrained(checkpoint)
        self.preprocessor = AutoFeatureExtractor.from_pretrained(checkpoint)

    def __str__(self) -> str:
        return f"{self.name} {version(self.name.lower())}"

    def precisions(self, avx2: bool) -> list[str]:
        return ["fp32"]

    def convert(self, precision: str, folder: Path) -> None:
        """Writes the files that `load` reads."""

    def load(self, precision: str, streams: int, threads: int) -> Forward:
        """The result is called by `streams` threads at once, and each call may use `threads` cores."""
        model = EveryLayer(self.checkpoint).requires_grad_(False)
        return lambda inputs: model(torch.from_numpy(inputs))

    def converted(self, precision: str) -> Path:
        with redirect_stdout(sys.stderr):  # some converters print their progress
            return cached(self.folder / precision, partial(self.convert, precision))

    def inputs(self, wave: np.ndarray) -> np.ndarray:
        inputs = self.preprocessor(wave, sampling_rate=SAMPLE_RATE, padding=True, return_tensors="np")
        return np.ascontiguousarray(inputs[self.preprocessor.model_input_names[0]])

    def example(self) -> Tensor:
        return torch.from_numpy(self.inputs(np.sin(np.arange(SAMPLE_RATE, dtype=np.float32))))

    def pool(self, forward: Forward, streams: int, clips: Sequence[Clip]) -> np.ndarray:
        """From files to (clips, 2, layers, width), as `pool_clips`."""

        def moments(clip: Clip) -> np.ndarray:
            layers = [torch.as_tensor(layer)[0] for layer in forward(self.inputs(read_start(clip, 30)))]
            means = [layer.mean(0) for layer in layers]
            squares = [(layer - mean).square_().mean(0) for layer, mean in zip(layers, means, strict=True)]
            return np.stack([torch.stack(means), torch.stack(squares).sqrt()])

        order = np.argsort([-clip.seconds for clip in clips])  # so that the streams end together
        return np.stack(list(_threads(streams).map(moments, [clips[n] for n in order])))[np.argsort(order)]


@cache
def _threads(count: int) -> ThreadPoolExecutor:
    """Kept, so that what an engine has set up for a thread while warming up is still there."""
    return ThreadPoolExecutor(count)


class OpenVino(Peer):
    name = "OpenVINO"
    gap = "It crashes on this architecture when held to AVX2"
    # As we may use: where the layers are cut, and whether those below the cut are the ones in bf16.
    mixes: ClassVar = {
        "bf16 with fp32 in the last block": (-1, True),
        "bf16 with fp32 convolutions": (1, False),
        "bf16 with fp32 up to layer 3": (4, False),
        "bf16 with fp32 up to layer 7": (8, False),
    }

    def precisions(self, avx2: bool) -> list[str]:
        import openvino

        if avx2:  # fp32 weights go to MLAS, which ignores the limit, and its int8 products need VNNI
            return (
                [] if getattr(self.config, "feat_extract_norm", "") == "group" else ["fp32 from fp16 weights"]
            )
        has_bf16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        mixes = [name for name, (cut, _) in self.mixes.items() if cut <= self.config.num_hidden_layers]
        return ["bf16", "int8 with bf16", *mixes] * has_bf16 + ["int8", "fp32"]

    def convert(self, precision: str, folder: Path) -> None:
        import openvino

        if precision == "fp32":
            example = self.example()
            shape = [*example.shape[:-1], -1]
            model = openvino.convert_model(EveryLayer(self.checkpoint), example_input=example, input=[shape])
        else:
            model = openvino.Core().read_model(self.converted("fp32") / "model.xml")
        if precision == "int8":  # given such weights, it quantises their inputs as it runs
            import nncf

            model = nncf.compress_weights(model)
        openvino.save_model(model, folder / "model.xml", compress_to_fp16="fp16" in precision)

    def load(self, precision: str, streams: int, threads: int) -> Forward:
        import openvino

        core, bf16 = openvino.Core(), "bf16" in precision
        weights = "fp32" if precision.startswith("bf16") else precision.removesuffix(" with bf16")
        model = core.read_model(self.converted(weights) / "model.xml")

        def compiled(model: Any, bf16: bool) -> Callable[..., list[np.ndarray]]:
            settings = {
                "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
                "NUM_STREAMS": streams,
                "INFERENCE_NUM_THREADS": streams * threads,
            }
            return partial(_in_openvino, core.compile_model(model, "CPU", settings), threading.local())

        if precision not in self.mixes:
            return compiled(model, bf16)
        # Its marks for precise nodes are lost when it fuses them, so the graph is cut in two.
        lower_layers, lower_in_bf16 = self.mixes[precision]
        lower = compiled(
            openvino.Model(model.get_results()[:lower_layers], model.get_parameters()), lower_in_bf16
        )
        model = model.clone()
        results = model.get_results()
        cut = results[lower_layers - 1].input_value(0)
        states = openvino.opset13.parameter(cut.partial_shape, cut.element_type)
        cut.replace(states.output(0))
        upper = compiled(
            openvino.Model(results[lower_layers:], [states, *model.get_parameters()]), not lower_in_bf16
        )

        def forward(inputs: np.ndarray) -> list[np.ndarray]:
            layers = lower(inputs)
            return layers + upper(layers[-1], inputs)

        return forward


def _in_openvino(compiled: Any, local: threading.local, *inputs: np.ndarray) -> list[np.ndarray]:
    """Views of the request's memory, which hold until this thread calls again."""
    if not hasattr(local, "request"):
        local.request = compiled.create_infer_request()
    local.request.start_async(inputs, share_inputs=True)
    local.request.wait()
    return [tensor.data for tensor in local.request.output_tensors]


class OnnxRuntime(Peer):
    name = "onnxruntime"
    gap = "It has no switch that holds it to AVX2"

    def precisions(self, avx2: bool) -> list[str]:
        return [] if avx2 else ["int8", "int8 in blocks", "fp32"]  # it has no bf16 products on x86

    def convert(self, precision: str, folder: Path) -> None:
        from onnxruntime.quantization import matmul_nbits_quantizer, quantize_dynamic

        path = folder / "model.onnx"
        if precision == "fp32":
            example = self.example()
            shapes = [{example.ndim - 1: torch.export.Dim.DYNAMIC}]
            model = EveryLayer(self.checkpoint)
            torch.onnx.export(model, (example,), path, dynamic_shapes=shapes, opset_version=23, verbose=False)
            return
        exact = self.converted("fp32") / path.name
        if precision == "int8":
            quantize_dynamic(exact, path, ["MatMul"], per_channel=True, use_external_data_format=True)
        else:  # every 128 inputs have a scale of their own, which is slower and more precise
            quantizer = matmul_nbits_quantizer.MatMulNBitsQuantizer(
                str(exact), bits=8, block_size=128, is_symmetric=True, accuracy_level=4
            )
            quantizer.process()
            quantizer.model.save_model_to_file(str(path), use_external_data_format=True)

    def load(self, precision: str, streams: int, threads: int) -> Forward:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        path = self.converted(precision) / "model.onnx"
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        name = session.get_inputs()[0].name
        return lambda inputs: session.run(None, {name: inputs})


class CTranslate2(Peer):
    name = "CTranslate2"
    gap = "It does not have this architecture"  # its wav2vec 2.0 lacks the base model's group norm

    def precisions(self, avx2: bool) -> list[str]:
        return ["int8", "fp32"] if self.config.model_type == "whisper" else []

    def convert(self, precision: str, folder: Path) -> None:
        from ctranslate2.converters import TransformersConverter

        TransformersConverter(self.checkpoint).convert(str(folder), force=True)

    def load(self, precision: str, streams: int, threads: int) -> Forward:
        import ctranslate2

        model = ctranslate2.models.Whisper(
            str(self.converted("fp32")),
            compute_type=precision.replace("fp", "float"),
            inter_threads=streams,
            intra_threads=threads,
        )
        return lambda inputs: [np.array(model.encode(ctranslate2.StorageView.from_array(inputs)))]


ENGINES = OpenVino, OnnxRuntime, CTranslate2

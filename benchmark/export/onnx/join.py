"""Joins the traced parts into one graph, which loops over the windows of a wave of any length."""

from collections.abc import Mapping
from pathlib import Path

import onnx.parser
from onnxscript import ir

from benchmark.export.onnx.trace import OPSET

_MOST_BYTES_INSIDE = 1_900_000_000  # a protobuf message ends at 2 GB

# The windows are those of `window_bounds`. `Hear`, `Window` and `Scores` stand for the traced graphs.
_FRAME = """
<ir_version: 8, opset_import: ["" : {opset}], producer_name: "ser-benchmark">
emotion (float[samples] wave) => ({typed_outputs})
<int64[1] one = {{1}}, int64[1] longest = {{{longest}}}, bool always = {{1}}>
{{
    length = Shape(wave)
    last = Sub(length, one)
    full = Div(last, longest)
    count = Add(full, one)
    turns = Squeeze(count)
    moments, frames, peaks = Loop(turns, always) <
        body = window (int64 index, bool going) => (bool again, float[2, ?, ?] its, float n, float peak) {{
            again = Identity(going)
            next = Add(index, one)
            scaled_start = Mul(length, index)
            scaled_end = Mul(length, next)
            start = Div(scaled_start, count)
            end = Div(scaled_end, count)
            piece = Slice(wave, start, end)
            speech, peak = Hear(piece)
            its, n = Window(speech)
        }}
    >
    {outputs} = Scores(moments, frames, peaks)
}}
"""


def joined(parts: Mapping[str, ir.Model], longest: int, outputs: Mapping[str, int]) -> ir.Model:
    """`longest` is a window's most samples, and `outputs` gives each output's length."""
    typed = ", ".join(f"float[{size}] {name}" for name, size in outputs.items())
    text = _FRAME.format(opset=OPSET, longest=longest, outputs=", ".join(outputs), typed_outputs=typed)
    model = ir.from_proto(onnx.parser.parse_model(text))
    stand_ins = {node.op_type: node for node in ir.traversal.RecursiveGraphIterator(model.graph)}
    for name, part in parts.items():
        _put_in_place(part.graph, stand_ins[name], model.graph)
    return model


def save(model: ir.Model, file: Path) -> None:
    weights = [value.const_value for value in model.graph.initializers.values()]
    fits = sum(tensor.nbytes for tensor in weights if tensor) <= _MOST_BYTES_INSIDE
    ir.save(model, file, external_data=None if fits else f"{file.name}.data")


def _put_in_place(part: ir.Graph, stand_in: ir.Node, main: ir.Graph) -> None:
    weights, results, nodes = list(part.initializers.values()), list(part.outputs), list(part)
    part.initializers.clear()
    part.outputs.clear()
    for node in ir.traversal.RecursiveGraphIterator(part):
        node.name = f"{stand_in.op_type}.{node.name}"
        node.metadata_props.clear()  # the stack traces of the export, with this machine's paths
        for value in node.outputs:
            value.shape = None  # the parts have the same names for different lengths
            _adopt(value, stand_in)
    for value in weights:
        _adopt(value, stand_in)
        main.register_initializer(value)
    ir.convenience.replace_all_uses_with(list(part.inputs), [value for value in stand_in.inputs if value])
    part.remove(nodes)
    graph = stand_in.graph
    assert graph is not None
    for result, output in zip(results, stand_in.outputs, strict=True):
        named = ir.Value(name=output.name, shape=output.shape, type=output.type)
        nodes.append(ir.Node("", "Identity", [result], outputs=[named]))
        output.replace_all_uses_with(named, replace_graph_outputs=True)
    graph.insert_before(stand_in, nodes)
    graph.remove(stand_in, safe=True)


def _adopt(value: ir.Value, stand_in: ir.Node) -> None:
    value.name = f"{stand_in.op_type}.{value.name}"
    value.metadata_props.clear()

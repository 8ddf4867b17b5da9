"""The default model, rebuilt from its published weights as a small int8 graph, without torch.

Matrix products take nearly all the time, and int8 halves it. Standard quantisation loses precision in the
feed-forward layers, where a few tokens have huge activations, so there each token gets its own scale.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pgmind.embedding import hub
from pgmind.embedding.convert import save_graph, save_tokenizer

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_LAYERS, _HEADS, _DIMENSIONS, _WINDOW = 6, 12, 384, 256
_CLS, _SEP = 101, 102
_WEIGHT_LIMIT = 63  # 7 bits: with 8, sums overflow on x86 processors that lack VNNI
_FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators

Array = np.ndarray[Any, Any]


def convert(source: str, directory: Path) -> dict[str, Any]:
    save_tokenizer(Path(download_file("tokenizer.json")).read_text("utf-8"), directory)
    save_graph(
        _Encoder(_extract_weights(onnx.load(download_file("onnx/model.onnx")))).build_model(),
        directory / "model.onnx",
    )
    return {
        "dimensions": _DIMENSIONS,
        "window": _WINDOW,
        "opening": [_CLS],
        "closing": [_SEP],
        "prompts": {"query": "", "passage": ""},
        "graphs": {"query": "model.onnx", "passage": "model.onnx"},
    }


def download_file(file: str) -> str:
    """Downloads one of the published files, and returns its path."""
    return str(hub.download_file(_REPOSITORY, file, _REVISION))


def _extract_weights(model: onnx.ModelProto) -> dict[str, Array]:
    """Returns the weights by BERT name. The exported matrices are unnamed, and are found by their biases."""
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    products = {node.output[0]: node.input[1] for node in model.graph.node if node.op_type == "MatMul"}
    for node in model.graph.node:
        if node.op_type == "Add" and node.input[0] in weights and node.input[1] in products:
            weights[node.input[0].replace(".bias", ".weight")] = weights[products[node.input[1]]]
    return weights


def _quantize(matrix: Array) -> tuple[Array, Array]:
    scales = np.abs(matrix).max(axis=0) / _WEIGHT_LIMIT
    return np.rint(matrix / scales).astype(np.int8), scales


class _Encoder:
    """Builds BERT for one text at a time, which needs no padding and so no attention mask."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def build_model(self) -> onnx.ModelProto:
        states = self.add_embeddings()
        for number in range(_LAYERS):
            states = self.add_layer(states, f"encoder.layer.{number}")
        pooled = self.add_node("ReduceMean", states, axes=[1], keepdims=0)
        graph = helper.make_graph(
            self.nodes,
            "all-MiniLM-L6-v2",
            [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])],
            [helper.make_tensor_value_info(pooled, TensorProto.FLOAT, [1, _DIMENSIONS])],
            self.constants,
        )
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8)

    def add_embeddings(self) -> str:
        words, positions, segments = (
            self.weights[f"embeddings.{table}_embeddings.weight"]
            for table in ("word", "position", "token_type")
        )
        length = self.add_node("Shape", "input_ids", start=1)
        start, axis = np.array([0], np.int64), np.array([1], np.int64)
        position_embeddings = self.add_node("Slice", (positions + segments[0])[None], start, length, axis)
        return self.add_layer_norm(
            self.add_node("Gather", words, "input_ids"), position_embeddings, "embeddings"
        )

    def add_layer(self, states: str, name: str) -> str:
        attended = self.add_dense(
            self.add_attention(states, f"{name}.attention.self"), f"{name}.attention.output"
        )
        states = self.add_layer_norm(attended, states, f"{name}.attention.output")
        intermediate = self.add_dense_per_token(states, self.add_node("Abs", states), f"{name}.intermediate")
        activations = self.add_node(
            "Gelu", intermediate, domain=_FUSED
        )  # never far below zero, so it is its own magnitude
        return self.add_layer_norm(
            self.add_dense_per_token(activations, activations, f"{name}.output"), states, f"{name}.output"
        )

    def add_attention(self, states: str, name: str) -> str:
        matrix, bias = (
            np.hstack([self.weights[f"{name}.{role}.{part}"] for role in ("query", "key", "value")])
            for part in ("weight", "bias")
        )
        matrix, scales = _quantize(matrix)
        values, scale, zero = (f"{name}.{part}" for part in ("values", "scale", "zero"))
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [states], [values, scale, zero]))
        inputs = (values, matrix, bias, scale, scales, "", zero)
        return self.add_node("QAttention", *inputs, num_heads=_HEADS, domain=_FUSED)

    def add_dense(self, states: str, name: str) -> str:
        return self.add_node("Add", self.add_matmul(states, name), self.weights[f"{name}.dense.bias"])

    def add_dense_per_token(self, states: str, magnitudes: str, name: str) -> str:
        maxima = self.add_node("ReduceMax", magnitudes, axes=[2])
        product = self.add_node("Mul", self.add_matmul(self.add_node("Div", states, maxima), name), maxima)
        return self.add_node("Add", product, self.weights[f"{name}.dense.bias"])

    def add_matmul(self, states: str, name: str) -> str:
        matrix, scales = _quantize(self.weights[f"{name}.dense.weight"])
        return self.add_node("DynamicQuantizeMatMul", states, matrix, scales, domain=_FUSED)

    def add_layer_norm(self, states: str, residual: str, name: str) -> str:
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self.add_node(
            "SkipLayerNormalization", states, residual, gain, bias, epsilon=1e-12, domain=_FUSED
        )

    def add_node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Appends a node, and returns the name of its output."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def add_constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name

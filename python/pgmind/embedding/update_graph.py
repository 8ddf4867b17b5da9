"""Builds the update classifier's int8 ONNX graphs from DeBERTa-v3 weights, with only numpy and onnx.

Compared with a stock export, the projections of the relative positions are constants, there is no padding
or attention mask, and each token has its own activation scale, because DeBERTa has large outliers.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pgmind.embedding.update_classifier import MAX_PAIR_TOKENS

Array = np.ndarray[Any, Any]

HEAD_COUNT, HEAD_WIDTH, WIDTH = 6, 64, 384
EPSILON = 1e-7
ZERO_DISTANCE_ROW = 256  # in the table of relative position embeddings
_MAX_WEIGHT = 63  # 7 bits: with 8, sums overflow on x86 processors that lack VNNI
_CONTRIB_DOMAIN = "com.microsoft"


def build_stage(weights: Mapping[str, Array], layers: range) -> onnx.ModelProto:
    """The graph of `layers`: from token ids or hidden states, to hidden states and a probability."""
    return _StageBuilder(weights).build_model(layers)


def _to_int64(*values: int) -> Array:
    return np.array(values, np.int64)


def _quantize_rows(matrix: Array, max_value: int) -> tuple[Array, Array]:
    scales = np.maximum(matrix.max(axis=1), -matrix.min(axis=1)) / max_value
    scaled = matrix / scales[:, None]
    return np.rint(scaled, out=scaled).astype(np.int8), scales


class _StageBuilder:
    """Hidden states have the shape [tokens, width]."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def build_model(self, layers: range) -> onnx.ModelProto:
        if layers.start == 0:
            source = helper.make_tensor_value_info("input", TensorProto.INT64, ["tokens"])
            states = self.add_embeddings()
        else:
            source = helper.make_tensor_value_info("input", TensorProto.FLOAT, ["tokens", WIDTH])
            states = "input"
        positions = self.add_relative_positions()
        for layer in layers:
            states = self.add_layer(states, f"encoder.layer.{layer}", positions)
        head_weight, head_bias = self.get_parameters(f"heads.{layers.stop}")
        pooled = self.add_node("ReduceMean", states, axes=[0])
        probability = self.add_node(
            "Sigmoid", self.add_node("Gemm", pooled, head_weight, head_bias, transB=1)
        )
        outputs = [
            helper.make_tensor_value_info(states, TensorProto.FLOAT, ["tokens", WIDTH]),
            helper.make_tensor_value_info(probability, TensorProto.FLOAT, [1, 1]),
        ]
        return helper.make_model(
            helper.make_graph(self.nodes, "update-classifier", [source], outputs, self.initializers),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB_DOMAIN, 1)],
            ir_version=8,
        )

    def add_embeddings(self) -> str:
        table, scales = _quantize_rows(self.weights["embeddings.word_embeddings.weight"], 127)
        rows = self.add_node("Cast", self.add_node("Gather", table, "input"), to=TensorProto.FLOAT)
        rows = self.add_node("Mul", rows, self.add_node("Gather", scales[:, None], "input"))
        gain, bias = self.get_parameters("embeddings.LayerNorm")
        return self.add_node("LayerNormalization", rows, gain, bias, epsilon=EPSILON)

    def add_relative_positions(self) -> tuple[str, str, str]:
        """The range of position rows that the input needs, and each token pair's index in that range."""
        token_count = self.add_node("Shape", "input", end=1)
        start = self.add_node("Sub", _to_int64(MAX_PAIR_TOKENS), token_count)
        stop = self.add_node("Add", _to_int64(MAX_PAIR_TOKENS), token_count)
        offsets = self.add_node(
            "Slice", np.arange(MAX_PAIR_TOKENS, dtype=np.int64), _to_int64(0), token_count
        )
        distances = self.add_node("Sub", self.add_node("Unsqueeze", offsets, _to_int64(1)), offsets)
        indexes = self.add_node("Add", distances, token_count)
        return start, stop, self.add_node("Expand", indexes, _to_int64(HEAD_COUNT, 1, 1))

    def add_layer(self, states: str, name: str, positions: tuple[str, str, str]) -> str:
        context = self.add_attention(states, f"{name}.attention.self", positions)
        states = self.add_output(context, self.add_node("Abs", context), states, f"{name}.attention.output")
        weight, bias = self.get_parameters(f"{name}.intermediate.dense")
        product = self.add_product(states, self.add_node("Abs", states), weight)
        activations = self.add_node("BiasGelu", product, bias, domain=_CONTRIB_DOMAIN)
        # GELU is never far below zero, so its values serve as their own magnitudes.
        return self.add_output(activations, activations, states, f"{name}.output")

    def add_attention(self, states: str, name: str, positions: tuple[str, str, str]) -> str:
        """Disentangled attention: content to content, content to position and position to content."""
        start, stop, indexes = positions
        query_weight, query_bias = (
            array * (3 * HEAD_WIDTH) ** -0.5 for array in self.get_parameters(f"{name}.query_proj")
        )
        key_weight, key_bias = self.get_parameters(f"{name}.key_proj")
        value_weight, value_bias = self.get_parameters(f"{name}.value_proj")
        weight = np.vstack([query_weight, key_weight, value_weight])
        product = self.add_product(states, self.add_node("Abs", states), weight)
        projected = self.add_node("Add", product, np.hstack([query_bias, key_bias, value_bias]))
        heads = self.add_node("Reshape", projected, _to_int64(-1, 3 * HEAD_COUNT, HEAD_WIDTH))
        query, key, value = (f"{name}.{role}" for role in ("query", "key", "value"))
        heads = self.add_node("Transpose", heads, perm=[1, 0, 2])
        self.nodes.append(helper.make_node("Split", [heads], [query, key, value], axis=0))

        position_query, position_key = (
            self.add_node("Slice", self.project_positions(*parameters), start, stop, _to_int64(1))
            for parameters in ((query_weight, query_bias), (key_weight, key_bias))
        )
        scores = self.add_dot_products(query, key)
        for left, right, axis in ((query, position_key, 2), (position_query, key, 1)):
            relative = self.add_node("GatherElements", self.add_dot_products(left, right), indexes, axis=axis)
            scores = self.add_node("Add", scores, relative)
        context = self.add_node("MatMul", self.add_node("Softmax", scores), value)
        context = self.add_node("Transpose", context, perm=[1, 0, 2])
        return self.add_node("Reshape", context, _to_int64(-1, WIDTH))

    def project_positions(self, weight: Array, bias: Array) -> Array:
        """[head, distance + MAX_PAIR_TOKENS, head width]"""
        table = self.weights["encoder.rel_embeddings.weight"]
        rows = table[ZERO_DISTANCE_ROW - MAX_PAIR_TOKENS : ZERO_DISTANCE_ROW + MAX_PAIR_TOKENS]
        gain, offset = self.get_parameters("encoder.LayerNorm")
        rows = (rows - rows.mean(axis=1, keepdims=True)) / np.sqrt(rows.var(axis=1, keepdims=True) + EPSILON)
        projected: Array = (rows * gain + offset) @ weight.T + bias
        return projected.reshape(-1, HEAD_COUNT, HEAD_WIDTH).transpose(1, 0, 2)

    def add_dot_products(self, left: str, right: str) -> str:
        return self.add_node("FusedMatMul", left, right, transB=1, domain=_CONTRIB_DOMAIN)

    def add_output(self, states: str, magnitudes: str, residual: str, name: str) -> str:
        weight, bias = self.get_parameters(f"{name}.dense")
        inputs = (
            self.add_product(states, magnitudes, weight),
            residual,
            *self.get_parameters(f"{name}.LayerNorm"),
        )
        return self.add_node("SkipLayerNormalization", *inputs, bias, epsilon=EPSILON, domain=_CONTRIB_DOMAIN)

    def add_product(self, states: str, magnitudes: str, weight: Array) -> str:
        """`states @ weight.T` in int8, with each token scaled by the largest of its `magnitudes`."""
        matrix, scales = _quantize_rows(weight, _MAX_WEIGHT)
        maxima = self.add_node("ReduceMax", magnitudes, axes=[1])
        scaled = self.add_node("Div", states, maxima)
        product = self.add_node("DynamicQuantizeMatMul", scaled, matrix.T, scales, domain=_CONTRIB_DOMAIN)
        return self.add_node("Mul", product, maxima)

    def get_parameters(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def add_node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Append a node, and return the name of its output. An array input becomes an initializer."""
        output = f"{operator}{len(self.nodes)}"
        names = [value if isinstance(value, str) else f"{output}.{i}" for i, value in enumerate(inputs)]
        for name, value in zip(names, inputs, strict=True):
            if not isinstance(value, str):
                self.initializers.append(numpy_helper.from_array(value, name))
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

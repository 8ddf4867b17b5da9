"""DeBERTa-v3 with LoRA, for training. It computes the same function as `pgmind.embedding.update_graph`.

Unlike the implementation in transformers, it projects only the relative positions that a batch uses, which
makes training practical on a CPU.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pgmind.embedding.update_graph import EPSILON, HEAD_COUNT, HEAD_WIDTH, WIDTH, ZERO_DISTANCE_ROW


class Network:
    """Frozen base weights, and `adapter`: LoRA on every linear layer, and a linear head after each stage."""

    def __init__(self, weights: Mapping[str, Any], rank: int, stage_ends: Sequence[int]) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.stage_ends = stage_ends
        self.weights = {name: torch.tensor(array, device=self.device) for name, array in weights.items()}
        adapter = {}
        for name, weight in self.weights.items():
            if name.startswith("encoder.layer.") and weight.ndim == 2:
                module, (output_width, input_width) = name.removesuffix(".weight"), weight.shape
                adapter[f"{module}.lora_a"] = torch.randn(rank, input_width) / (3 * input_width) ** 0.5
                adapter[f"{module}.lora_b"] = torch.zeros(output_width, rank)
        for end in stage_ends:
            adapter[f"heads.{end}.weight"] = 0.01 * torch.randn(1, WIDTH)
            adapter[f"heads.{end}.bias"] = torch.zeros(1)
        self.adapter = {name: tensor.to(self.device).requires_grad_() for name, tensor in adapter.items()}

    def compute_logits(self, inputs: Sequence[list[int]]) -> Tensor:
        """Logits of the shape [input, stage], from the token ids of each input."""
        length = max(map(len, inputs))
        ids = torch.tensor([row + [0] * (length - len(row)) for row in inputs], device=self.device)
        mask = ids != 0
        states = self._normalize(self.weights["embeddings.word_embeddings.weight"][ids], "embeddings")
        table = self.weights["encoder.rel_embeddings.weight"]
        positions = self._normalize(table[ZERO_DISTANCE_ROW - length : ZERO_DISTANCE_ROW + length], "encoder")
        logits = []
        for layer in range(self.stage_ends[-1]):
            name = f"encoder.layer.{layer}"
            context = self._attend(states, positions[None], mask, f"{name}.attention.self")
            states = self._add_residual(context, states, f"{name}.attention.output")
            activations = functional.gelu(self._project(states, f"{name}.intermediate.dense"))
            states = self._add_residual(activations, states, f"{name}.output")
            if layer + 1 in self.stage_ends:
                pooled = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
                head = (self.adapter[f"heads.{layer + 1}.{part}"] for part in ("weight", "bias"))
                logits.append(functional.linear(pooled, *head))
        return torch.cat(logits, 1)

    def _attend(self, states: Tensor, positions: Tensor, mask: Tensor, name: str) -> Tensor:
        def project_heads(source: Tensor, role: str) -> Tensor:
            projected = self._project(source, f"{name}.{role}_proj")
            return projected.view(*source.shape[:2], HEAD_COUNT, HEAD_WIDTH).transpose(1, 2)

        query, key, value = (project_heads(states, role) for role in ("query", "key", "value"))
        position_query, position_key = (project_heads(positions, role) for role in ("query", "key"))
        scores = query @ key.mT
        offsets = torch.arange(states.shape[1], device=self.device)
        indexes = (offsets[:, None] - offsets + len(offsets)).expand_as(scores)
        scores = scores + (query @ position_key.mT).gather(3, indexes)
        scores = scores + (position_query @ key.mT).gather(2, indexes)
        scores = (scores * (3 * HEAD_WIDTH) ** -0.5).masked_fill(~mask[:, None, None], -torch.inf)
        return torch.matmul(scores.softmax(3), value).transpose(1, 2).flatten(2)

    def _add_residual(self, states: Tensor, residual: Tensor, name: str) -> Tensor:
        return self._normalize(self._project(states, f"{name}.dense") + residual, name)

    def _project(self, states: Tensor, name: str) -> Tensor:
        rows = states.flatten(0, 1)
        base = functional.linear(rows, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])
        base.addmm_(rows @ self.adapter[f"{name}.lora_a"].T, self.adapter[f"{name}.lora_b"].T)
        return base.view(*states.shape[:2], -1)

    def _normalize(self, states: Tensor, name: str) -> Tensor:
        gain, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(states, [WIDTH], gain, bias, EPSILON)

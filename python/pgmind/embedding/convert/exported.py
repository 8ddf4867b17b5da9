"""Any sentence-transformers model, traced with its pooling and dense layers, to run without torch."""

import re
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from sentence_transformers import SentenceTransformer

from pgmind.embedding.convert import save_graph, save_tokenizer
from pgmind.embedding.embedder import Embedder

_MAX_WINDOW_TOKENS = 512  # attention's cost is quadratic, and longer windows give imprecise vectors
_TASKS = {"query": "query", "passage": "document"}
_SAMPLES = [
    "Tea.",
    "Builds run on Buildkite.",
    "The Café Müller backup failed twice, at 03:15 and at noon. " * 2,
]


def convert(source: str, directory: Path) -> dict[str, Any]:
    model: Any = SentenceTransformer(source, device="cpu").float().eval()
    tokenizer = getattr(model.tokenizer, "backend_tokenizer", model.tokenizer)
    save_tokenizer(tokenizer.to_str(), directory)
    prompts = _get_prompts(model, source)

    # Queries and passages share a graph, unless the model has a router or pools without the prompt.
    is_asymmetric = any(
        type(module).__name__ == "Router" or not getattr(module, "include_prompt", True) for module in model
    )
    graphs = {kind: f"{kind}.onnx" if is_asymmetric else "model.onnx" for kind in _TASKS}
    for file, kind in {file: kind for kind, file in graphs.items()}.items():
        _export_graph(_SingleTextModule(model, _TASKS[kind], prompts[kind]), directory / file)

    ids_with_special_tokens = model.preprocess([_SAMPLES[1]], task="document")["input_ids"].flatten().tolist()
    text_ids = tokenizer.encode(_SAMPLES[1], add_special_tokens=False).ids
    start = ids_with_special_tokens.index(text_ids[0])
    expected = {
        kind: model.encode(_SAMPLES, prompt=prompts[kind], task=task, normalize_embeddings=True)
        for kind, task in _TASKS.items()
    }
    manifest = {
        "dimensions": expected["query"].shape[1],
        "window": min(model.max_seq_length or _MAX_WINDOW_TOKENS, _MAX_WINDOW_TOKENS),
        "opening": ids_with_special_tokens[:start],
        "closing": ids_with_special_tokens[start + len(text_ids) :],
        "prompts": prompts,
        "graphs": graphs,
    }
    # A trace can silently freeze a length or a branch.
    exported = Embedder(source, directory, manifest)
    if not all(np.allclose(exported.embed(_SAMPLES, kind), expected[kind], atol=1e-3) for kind in _TASKS):
        raise ValueError("its export to ONNX gives other vectors than sentence-transformers does")
    return manifest


def _get_prompts(model: Any, source: str) -> dict[str, str]:
    saved = {name: prompt for name, prompt in model.prompts.items() if prompt}
    if not saved and re.search(r"(^|-)e5-(small|base|large)(-v2|-unsupervised)?$", Path(source).name):
        return {"query": "query: ", "passage": "passage: "}  # E5 needs these, but only its model card says so
    default = saved.get(model.default_prompt_name, "")
    passage = next((saved[name] for name in ("document", "passage", "corpus") if name in saved), default)
    return {"query": saved.get("query", default), "passage": passage}


class _SingleTextModule(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """The model as a function of one text's token ids."""

    def __init__(self, model: Any, task: str, prompt: str) -> None:
        super().__init__()
        self.model, self.task = model, task
        self.sample = model.preprocess([_SAMPLES[1]], prompt=prompt or None, task=task)

    def forward(self, ids: Any) -> Any:
        is_flat = self.sample["input_ids"].dim() == 1  # as static models take them
        inputs = {
            "input_ids": ids[0] if is_flat else ids,
            "attention_mask": torch.ones_like(ids),
            "token_type_ids": torch.zeros_like(ids),
        }
        features = {name: inputs.get(name, value) for name, value in self.sample.items()}
        return self.model(features, task=self.task)["sentence_embedding"]


def _export_graph(module: _SingleTextModule, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # convert verifies the trace by comparing vectors
        traced = Path(temporary_directory, "traced.onnx")
        torch.onnx.export(
            module.eval(),
            (module.sample["input_ids"].reshape(1, -1),),
            str(traced),
            input_names=["input_ids"],
            dynamic_axes={"input_ids": {1: "tokens"}},
            opset_version=17,
            dynamo=False,
        )
        save_graph(onnx.load(traced), path)

"""Converts a published model to the files that `pgmind.embedding.embedder` runs.

Each module's `convert` function writes `tokenizer.json` and an ONNX graph, and returns the manifest.
The graph takes the `input_ids` of one window and outputs its pooled vector. Its weights are in a file
of their own, which ONNX Runtime memory-maps, so that only the word vectors in use are resident.
"""

import json
from pathlib import Path

import onnx


def save_tokenizer(definition: str, directory: Path) -> None:
    """Writes the tokenizer without padding or truncation: the embedder makes its own windows."""
    tokenizer = json.loads(definition) | {"padding": None, "truncation": None}
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer, separators=(",", ":")))


def save_graph(model: onnx.ModelProto, path: Path) -> None:
    """Writes the graph, with its weights in a separate file."""
    onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")

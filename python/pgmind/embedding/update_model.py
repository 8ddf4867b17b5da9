"""Prepares the update classifier: the base model from the hub, merged with the adapter in this package."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pgmind.embedding import hub
from pgmind.embedding.cache import create_model_directory, get_cache_path
from pgmind.errors import EmbedderError

BASE_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
BASE_REVISION = "a150876415327c80daeff35ca6f68f5ed8cf5c24"
ADAPTER_PATH = Path(__file__).with_name("update_adapter.npz")

_FORMAT_VERSION = 1  # increment it when the conversion changes, so that cached directories are rebuilt


def get_classifier_name() -> str:
    """The name in the classifier's manifest. It changes with the adapter."""
    return f"{BASE_MODEL}+{hashlib.sha256(ADAPTER_PATH.read_bytes()).hexdigest()[:12]}"


def get_classifier_directory() -> Path:
    """The directory that `fetch_classifier` returns. It exists only when the classifier is complete."""
    return get_cache_path("update-classifier", (_FORMAT_VERSION, BASE_REVISION, get_classifier_name()))


def fetch_classifier(progress: Callable[[str], object] | None = None) -> Path:
    """The directory for `update_classifier.load_classifier`.

    The first call reports to `progress`, then downloads 292 MB and converts it. Later calls need no network.
    """

    def convert(output_directory: Path) -> dict[str, Any]:
        if progress:
            progress(f"Preparing the update classifier from {BASE_MODEL} (once)")
        return {"name": get_classifier_name(), **convert_classifier(ADAPTER_PATH, output_directory)}

    try:
        directory = get_classifier_directory()
        create_model_directory(directory, convert)
    except Exception as error:  # the exceptions of the hub, numpy and onnx have no common base class
        raise EmbedderError(
            f"could not prepare the update classifier from {BASE_MODEL}: {error}",
            "Its first use must reach huggingface.co.",
        ) from error
    return directory


def convert_classifier(adapter_path: Path, output_directory: Path) -> dict[str, Any]:
    """Write the tokenizer and one graph for each stage to `output_directory`, and return the manifest."""
    import numpy as np
    import onnx

    from pgmind.embedding.update_graph import build_stage

    shutil.copyfile(download_base_file("tokenizer.json"), output_directory / "tokenizer.json")
    weights = map_weights(download_base_file("model.safetensors"))
    with np.load(adapter_path) as archive:
        adapter = {name: array.astype(np.float32) for name, array in archive.items()}
    for name, array in adapter.items():
        module, _, parameter = name.rpartition(".")
        if parameter == "lora_a":
            weights[f"{module}.weight"] = weights[f"{module}.weight"] + adapter[f"{module}.lora_b"] @ array
        elif module.startswith("heads."):
            weights[name] = array

    stages, start = [], 0
    for stop, exit_below in zip(map(int, adapter["stage_ends"]), adapter["exit_below"].tolist(), strict=True):
        name = f"layers-{start + 1}-{stop}"
        # ONNX Runtime maps external data, so all connections share the embedding table.
        onnx.save(
            build_stage(weights, range(start, stop)),
            output_directory / f"{name}.onnx",
            save_as_external_data=True,
            location=f"{name}.weights",
            size_threshold=4096,
        )
        stages.append({"graph": f"{name}.onnx", "exit_below": round(exit_below, 6)})
        start = stop
    return {"threshold": round(adapter["threshold"].item(), 6), "stages": stages}


def download_base_file(filename: str) -> Path:
    return hub.download_file(BASE_MODEL, filename, BASE_REVISION)


def map_weights(path: Path) -> dict[str, Any]:
    """Memory-map the float32 tensors of a safetensors file: a header's length, the JSON header, the data."""
    import numpy as np

    content = np.memmap(path, mode="r")
    data_start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header, data = json.loads(content[8:data_start].tobytes()), content[data_start:]
    return {
        name.removeprefix("deberta."): data[slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
        for name, entry in header.items()
        if entry.get("dtype") == "F32"
    }

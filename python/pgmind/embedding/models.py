"""Locates an embedding model, and caches it in the format that `pgmind.embedding.embedder` runs."""

import json
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgmind.embedding.cache import MANIFEST, create_model_directory, get_cache_path
from pgmind.errors import EmbedderError
from pgmind.results import ProgressCallback

if TYPE_CHECKING:
    from pgmind.embedding.embedder import Embedder

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"

_CACHE_FORMAT = 2  # increment it when a conversion changes, so that cached models are converted again


def load(name: str, directory: Path) -> Embedder:
    """Loads a model in this process, from a directory that `fetch` returned."""
    try:
        from pgmind.embedding import embedder

        return embedder.load(name, directory)
    except ModuleNotFoundError as error:
        raise build_missing_package_error(name, error) from error
    except Exception as error:  # tokenizers and ONNX Runtime raise no more specific class
        raise EmbedderError(f"could not load the model {name}: {error}") from error


def identify_model(model: str | Path) -> tuple[str, str]:
    """Returns the model's name in the database, and a source for `fetch` that is valid in any directory."""
    directory = Path(model).expanduser().resolve()
    if not directory.is_dir():
        return str(model), str(model)
    manifest_path = directory / MANIFEST
    name = json.loads(manifest_path.read_bytes())["name"] if manifest_path.exists() else None
    return name or str(directory), str(directory)


def fetch(name_or_path: str | Path, progress: ProgressCallback | None = None) -> Path:
    """Returns a converted model's directory, given its Hugging Face name or its source directory.

    The first call downloads and converts the model, and reports that to `progress`. Later calls work offline.
    """
    name, path = str(name_or_path), Path(name_or_path).expanduser()
    is_local = name != DEFAULT and path.is_dir()
    if is_local and (path / MANIFEST).exists():
        return path
    label = re.sub(r"[^\w.-]", "_", path.name, flags=re.ASCII)[:60]
    directory = get_cache_path(label, (_CACHE_FORMAT, _list_file_versions(path) if is_local else name))
    source, hub_name = (str(path), None) if is_local else (name, name)
    try:
        create_model_directory(directory, partial(_convert_model, source, hub_name, progress))
    except ModuleNotFoundError as error:
        raise build_missing_package_error(name, error) from error
    except Exception as error:  # the hub, torch and onnx have no exception class in common
        raise EmbedderError(
            f"could not prepare the model {name}: {error}",
            "Pass a model's directory, or its name on huggingface.co, which must be reachable on first use.",
        ) from error
    return directory


def build_missing_package_error(model_name: str, error: ModuleNotFoundError) -> EmbedderError:
    if error.name == "onnxruntime":
        return EmbedderError(
            "running the model in this process needs Python 3.14: onnxruntime has no build for Python 3.15",
            "Use Python 3.14, or a database that embeds text, such as the embedded server.",
        )
    return EmbedderError(
        f"the model {model_name} needs the Python package {error.name}",
        "Run: pip install sentence-transformers",
    )


def _list_file_versions(directory: Path) -> list[tuple[str, int, int]]:
    """Returns the path, size and modification time of each file, which change when a model is retrained."""
    files = sorted(path for path in directory.resolve().rglob("*") if path.is_file())
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def _convert_model(
    source: str, hub_name: str | None, progress: ProgressCallback | None, output_directory: Path
) -> dict[str, Any]:
    if progress:
        progress(f"Preparing the model {source} (once)")
    if hub_name == DEFAULT:
        from pgmind.embedding.convert.minilm import convert
    else:
        from pgmind.embedding.convert.exported import convert

    return {"name": hub_name, **convert(source, output_directory)}

"""Downloads from the Hugging Face hub."""

from pathlib import Path

# httpcore2 passes the timeout to epoll when it reconnects, which overflows above 24 days.
_MAX_TIMEOUT_SECONDS = 86_400


def download_file(repository: str, filename: str, revision: str) -> Path:
    """Returns the path of the file in the hub's local cache, after downloading it if necessary."""
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    return Path(hf_hub_download(repository, filename, revision=revision))

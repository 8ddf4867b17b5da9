"""The duration of the whole hook process before a prompt, with a warm CLI daemon."""

import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.datasets import public
from benchmarks.performance.speed import load
from benchmarks.support import database
from benchmarks.support.common import add_sizes, build_parser, compute_fingerprint, print_table
from pgmind.integrations.hooks.clients import CLIENTS
from pgmind.integrations.hooks.installation import build_command
from pgmind.integrations.hooks.settings import Settings, save_settings

PROMPT_COUNT = 100
WARM_UP_COUNT = 10
CLIENT_NAME = "claude-code"


def measure_prompts(prompts: Sequence[str], directory: Path) -> list[float]:
    """Returns the p50 and p95 duration and median CPU time in ms, and the % of prompts with a context."""
    command = build_command(CLIENTS[CLIENT_NAME])
    samples = []
    for prompt in prompts:
        payload = {
            "hook_event_name": "UserPromptSubmit",
            "session_id": "benchmark",
            "cwd": str(directory),
            "prompt": prompt,
        }
        cpu_seconds, started = _read_child_cpu_seconds(), time.perf_counter()
        output = subprocess.check_output(command, shell=True, input=json.dumps(payload), text=True)
        duration = time.perf_counter() - started
        samples.append((duration, _read_child_cpu_seconds() - cpu_seconds, bool(output)))
    durations, cpu_times, has_context = np.array(samples[WARM_UP_COUNT:]).T
    return [*1000 * np.percentile(durations, [50, 95]), 1000 * np.median(cpu_times), 100 * has_context.mean()]


def _read_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = build_parser(__doc__)
    add_sizes(parser)
    database.add_options(parser)
    options = parser.parse_args()
    rows = []
    sentences = public.load_sentences(options.data)
    for size in options.sizes:
        space = f"benchmark/speed/{size}/{compute_fingerprint(sentences.memories)}"  # shared with speed.py
        with database.connect(options, f"-{size}") as db, tempfile.TemporaryDirectory() as directory:
            load(db, space, sentences.memories, size)
            # The hook runs from bytecode, as it does after pip installs it.
            environment = {"PGMIND_HOME": directory, "PYTHONPYCACHEPREFIX": f"{directory}/bytecode"}
            with patch.dict(os.environ, environment | {"PYTHONDONTWRITEBYTECODE": ""}):
                save_settings(CLIENT_NAME, Settings(dsn=db.dsn, space=space, timeout_seconds=60))
                prompts = sentences.queries[: WARM_UP_COUNT + PROMPT_COUNT]
                rows.append([f"{size:,}", *measure_prompts(prompts, Path(directory))])
    header = ["memories", "p50 ms", "p95 ms", "CPU ms of the hook's process", "% with a context"]
    print_table("A hook before a prompt", header, rows)


if __name__ == "__main__":
    main()

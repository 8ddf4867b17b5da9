# Generated from ../aio/maintenance.py by `python -m tools.generate_sync_client`. Do not edit.
"""Runs `maintain` and `check` in one transaction for each space, and supplies missing embeddings."""

import json
from dataclasses import dataclass

from pgmind import errors
from pgmind.client.concurrency import run_blocking
from pgmind.client.model_cache import ModelCache
from pgmind.client.sync.executor import Executor
from pgmind.client.sync.handshake import fetch_model
from pgmind.results import Model, Problem, Task

_EMBEDDING_BATCH_SIZE = 100  # memories for each acquisition of the space's lock


@dataclass(frozen=True)
class _DueSpace:
    space: str
    unembedded: int


@dataclass(frozen=True)
class _UnembeddedMemory:
    id: int
    content: str


def run_maintenance(executor: Executor, models: ModelCache, space: str | None) -> list[Task]:
    model = fetch_model(executor, models)
    tasks: list[Task] = []
    for due in executor.fetch_results("due_spaces", _DueSpace, {}):
        if space not in (None, due.space):
            continue
        if due.unembedded and not model.in_database:
            tasks.append(_supply_embeddings(executor, models, due.space, model))
        if space is None:
            tasks += _maintain_space(executor, due.space)
    return tasks + _maintain_space(executor, space)


def repair_spaces(executor: Executor, models: ModelCache, problems: list[Problem]) -> list[Problem]:
    """Repairs each space that has a problem, and embeds the memories whose vectors the repair dropped."""
    outcomes: list[Problem] = []
    for space in dict.fromkeys(problem.space for problem in problems):
        outcomes += executor.fetch_results("check", Problem, {"space": space, "repair": True}, writes=True)
        run_maintenance(executor, models, space)
    return outcomes


def _maintain_space(executor: Executor, space: str | None) -> list[Task]:
    completed: list[Task] = []
    while True:
        tasks = executor.fetch_results("maintain", Task, {"space": space}, writes=True)
        completed += tasks
        if not any(task.detail.get("more") for task in tasks):
            return completed


def _supply_embeddings(executor: Executor, models: ModelCache, space: str, model: Model) -> Task:
    supplied_count = 0
    page = {"space": space, "top_k": _EMBEDDING_BATCH_SIZE}
    try:
        models.check_model(model)
        while memories := executor.fetch_results("unembedded", _UnembeddedMemory, page):
            embeddings = run_blocking(models.embed_passages, model, [row.content for row in memories])
            items = [
                {"id": memory.id, "embedding": embedding}
                for memory, embedding in zip(memories, embeddings, strict=True)
            ]
            supplied_count += executor.fetch_value(
                "supply_embeddings",
                {"items": json.dumps(items), "space": space, "model": model.name},
                writes=True,
            )
    except (errors.EmbedderError, errors.ModelMismatch) as error:
        return Task(space, "embed", {"memories": supplied_count, "error": error.message})
    return Task(space, "embed", {"memories": supplied_count})

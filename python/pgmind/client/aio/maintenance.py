"""Runs the steps that `list_maintenance_steps` returns, and supplies what the database can't compute."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass

from pgmind import errors
from pgmind.client.aio.executor import AsyncExecutor
from pgmind.client.aio.handshake import fetch_model
from pgmind.client.aio.index_build import build_index
from pgmind.client.classification import ClassifierLoader, UnclassifiedPair
from pgmind.client.concurrency import run_blocking_async
from pgmind.client.model_cache import ModelCache
from pgmind.client.task_totals import TaskTotals
from pgmind.results import Model, Problem, Task

_EMBEDDING_BATCH_SIZE = 100  # memories for each acquisition of the space's lock


@dataclass(frozen=True)
class _Step:
    space: str | None
    action: str


@dataclass(frozen=True)
class _UnembeddedMemory:
    id: int
    content: str


async def run_maintenance(
    executor: AsyncExecutor, models: ModelCache, space: str | None, *, can_classify: bool = True
) -> list[Task]:
    """Runs each step in its own transaction until nothing is due, and returns one total for each task."""
    model = await fetch_model(executor, models)
    loader = ClassifierLoader(models.progress, models.is_embedded)
    totals = TaskTotals()
    arguments = {"space": space}
    can_build_index = True
    while steps := await executor.fetch_results("list_maintenance_steps", _Step, arguments):
        tasks: list[Task] = []
        loader.is_registered = False  # a `classify` step in a later round means that the database has failed
        for step in steps:
            if step.action == "maintain":
                tasks += await _run_tasks(executor, step.space, can_build_index)
                can_build_index &= not any(task.task == "build" and "error" in task.detail for task in tasks)
            elif step.action == "embed":
                tasks.append(await _supply_embeddings(executor, models, step.space, model))
            elif can_classify:
                try:
                    tasks += await _supply_classifications(executor, loader, step.space)
                except errors.EmbedderError as error:
                    tasks.append(Task(step.space, "classify", {"unavailable": error.message}))
                    can_classify = False
        totals.add_tasks(tasks)
        arguments["previous_tasks"] = json.dumps([asdict(task) for task in tasks])
    return totals.list_tasks()


async def repair_spaces(
    executor: AsyncExecutor, models: ModelCache, problems: list[Problem]
) -> list[Problem]:
    """Repairs each space that has a problem, and embeds the memories whose vectors the repair dropped."""
    outcomes: list[Problem] = []
    for space in dict.fromkeys(problem.space for problem in problems):
        outcomes += await executor.fetch_results(
            "check", Problem, {"space": space, "repair": True}, writes=True
        )
        await run_maintenance(executor, models, space, can_classify=False)
    return outcomes


async def _run_tasks(executor: AsyncExecutor, space: str | None, can_build_index: bool) -> list[Task]:
    """Calls `maintain` once, and builds the vector index of each space whose `index` task is unfinished."""
    tasks = await executor.fetch_results("maintain", Task, {"space": space, "wait": True}, writes=True)
    for task in list(tasks):
        if can_build_index and task.task == "index" and task.detail.get("more"):
            tasks += await build_index(executor, task.space)
    return tasks


async def _supply_embeddings(
    executor: AsyncExecutor, models: ModelCache, space: str | None, model: Model
) -> Task:
    supplied_count = 0
    page = {"space": space, "top_k": _EMBEDDING_BATCH_SIZE}
    try:
        models.check_model(model)
        while memories := await executor.fetch_results("unembedded", _UnembeddedMemory, page):
            embeddings = await run_blocking_async(
                models.embed_passages, model, [row.content for row in memories]
            )
            items = [
                {"id": memory.id, "embedding": embedding}
                for memory, embedding in zip(memories, embeddings, strict=True)
            ]
            supplied_count += await executor.fetch_value(
                "supply_embeddings",
                {"items": json.dumps(items), "space": space, "model": model.name},
                writes=True,
            )
    except (errors.EmbedderError, errors.ModelMismatch) as error:
        return Task(space, "embed", {"memories": supplied_count, "error": error.message})
    return Task(space, "embed", {"memories": supplied_count})


async def _supply_classifications(
    executor: AsyncExecutor, loader: ClassifierLoader, space: str | None
) -> list[Task]:
    """Classifies one batch. At the first pending pair, it offers the classifier to the database instead."""
    pairs = await executor.fetch_results("list_unclassified_pairs", UnclassifiedPair, {"space": space})
    if not pairs:
        return []
    if not loader.is_fetched:
        await _register_classifier(executor, loader)
    if loader.is_registered:
        return [Task(space, "classify", {"more": True})]
    arguments = await run_blocking_async(loader.classify_pairs, pairs)
    detail = await executor.fetch_value("supply_classifications", {"space": space, **arguments}, writes=True)
    return [Task(space, "classify", detail)]


async def _register_classifier(executor: AsyncExecutor, loader: ClassifierLoader) -> None:
    location = str(await run_blocking_async(loader.fetch_directory))
    with suppress(errors.EmbedderError):  # the server is on another host, or can't read the directory
        loader.is_registered = await executor.fetch_value(
            "register_classifier", {"location": location}, writes=True
        )

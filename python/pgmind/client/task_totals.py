"""Combines the rows of many `maintain` calls, so that a long backlog returns one row for each task."""

from collections.abc import Iterable
from typing import Any

from pgmind.results import Task


class TaskTotals:
    def __init__(self) -> None:
        self._details: dict[tuple[str | None, str], dict[str, Any]] = {}

    def add_tasks(self, tasks: Iterable[Task]) -> None:
        """Sums the counts. Any other field, such as `error`, is kept only from a task's latest row."""
        for task in tasks:
            detail = {name: value for name, value in task.detail.items() if name != "more"}
            if task.task == "skipped" or (task.task == "classify" and not any(detail.values())):
                continue  # the row only asks for another round
            for name, value in self._details.get((task.space, task.task), {}).items():
                if type(value) in (int, float):
                    detail[name] = value + detail.get(name, 0)
            self._details[task.space, task.task] = detail

    def list_tasks(self) -> list[Task]:
        return [Task(space, task, detail) for (space, task), detail in self._details.items()]

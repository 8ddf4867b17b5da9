"""pgmind maintain and fetch-classifier."""

import shutil
import time
from pathlib import Path
from typing import NoReturn

import click
import psycopg

import pgmind
from pgmind.cli.options import json_option, with_mind
from pgmind.cli.output import print_rows, print_status, show_progress
from pgmind.embedding import update_model

_COLUMNS = ("space", "task", "detail")


@click.command()
@click.option("--watch", is_flag=True, help="Keep running, for a server that has no scheduler.")
@click.option(
    "--every",
    "interval_seconds",
    type=click.FloatRange(0.1, 86400),
    default=60,
    metavar="SECONDS",
    show_default=True,
    help="The interval between runs of --watch.",
)
@json_option
@with_mind
def maintain(mind: pgmind.Mind, watch: bool, interval_seconds: float, as_json: bool) -> None:
    """Run the maintenance that is due: update detection, reinforcement, decay, tags and missing vectors.

    Without --space, in every space. The embedded server does this by itself.
    """
    if watch:
        _maintain_forever(mind, interval_seconds, as_json)
    with show_progress("Maintaining"):
        tasks = mind.maintain()
    print_rows(tasks, _COLUMNS, as_json, "Nothing is due.")
    if failed_tasks := sorted({task.task for task in tasks if "error" in task.detail}):
        raise pgmind.Error(f"maintenance tasks failed: {', '.join(failed_tasks)}")


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
def fetch_classifier(directory: Path) -> None:
    """Write the update classifier's files to DIRECTORY, for the SQL function register_classifier."""
    shutil.copytree(update_model.fetch_classifier(print_status), directory, dirs_exist_ok=True)
    directory.chmod(0o755)


def _maintain_forever(mind: pgmind.Mind, interval_seconds: float, as_json: bool) -> NoReturn:
    # A caller who is not an admin fails here once, rather than in every run.
    mind.sql("select count(*) from pgmind.due_spaces()")
    while True:
        try:
            if tasks := mind.maintain():
                print_rows(tasks, _COLUMNS, as_json, "")
        except (pgmind.Error, psycopg.Error) as error:  # the server may be back for the next run
            print_status(f"Error: {error}")
        time.sleep(interval_seconds)

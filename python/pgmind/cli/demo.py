"""pgmind demo: every answer shown comes from the database."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from pgmind import Mind
from pgmind.cli.options import with_mind
from pgmind.cli.output import print_rows, print_status, print_text, show_progress
from pgmind.cli.search import print_hits

# days ago, source, tag, content
_NOTES = (
    (200, "kick-off call", "northwind", "The client wants figures before conclusions in every report"),
    (180, "onboarding", "ci", "Builds run on Jenkins"),
    (150, "design review", "billing", "The billing service keeps its invoices in Postgres"),
    (90, "incident report", "billing", "Commit 9f3c2ab fixed the double charge on retried payments"),
    (40, "stand-up", "team", "Priya is on call for the payment gateway"),
    (1, "planning meeting", "roadmap", "We agreed to postpone the mobile app until spring"),
)
_REWORDED_CHANGE = "Marco has taken over the payment gateway pager from Priya"


@click.command()
@click.option("--keep", is_flag=True, help="Leave the story's space in place, to explore.")
@with_mind
def demo(mind: Mind, keep: bool) -> None:
    """Watch an agent remember and recall, in a new space that is deleted afterwards."""
    space = f"demo-{secrets.token_hex(4)}"
    try:
        _run_story(mind.using(space=space))
    finally:
        if not keep:
            mind.forget_space(space)
    if keep:
        print_status(f"\nExplore it: pgmind recall 'who is on call?' --why --space {space}")
    else:
        print_status("\nYour turn: pgmind store 'Deploys happen on Tuesdays' --source me")


def _run_story(mind: Mind) -> None:
    now = datetime.now(UTC)

    def show_recall(heading: str, question: str, **options: Any) -> None:
        _print_heading(heading)
        print_text(f"> {question}")
        print_hits(mind.recall(question, **options))

    _print_heading("Over half a year, an agent takes notes. Each has a source and a date.")
    stored = mind.store_many(
        {"content": content, "source": source, "tags": tag, "created_at": now - timedelta(days)}
        for days, source, tag, content in _NOTES
    )
    print_rows(mind.recent()[::-1], ("id", "content", "provenance"), False, "")

    show_recall("It recalls by meaning,", "how should I open the report?")
    show_recall("by exact keyword,", "9f3c2ab")
    show_recall("and by time.", "what did we discuss yesterday?")

    _print_heading("Facts change, and nothing is overwritten.")
    update = mind.store("Builds now run on Buildkite", "team chat", tags="ci", supersedes=stored[1].id)
    print_rows(mind.history(update.id), ("id", "state", "content", "provenance"), False, "")
    show_recall("It answers with what holds now,", "where do builds run?")
    show_recall("or with what held a month ago.", "where do builds run?", as_of=now - timedelta(30))
    show_recall("When it knows nothing, it says nothing.", "what is the capital of France?")

    _print_heading("A change may be worded quite differently, and name no earlier note.")
    print_text(f"+ {_REWORDED_CHANGE}")
    mind.store(_REWORDED_CHANGE, "stand-up", tags="team")
    with show_progress("Detecting updates"):
        tasks = mind.maintain()
    if reasons := [task.detail["unavailable"] for task in tasks if "unavailable" in task.detail]:
        print_status(f"The update classifier is unavailable: {reasons[0]}")
    else:
        show_recall(
            "Maintenance finds the note that it outdates, without an LLM.", "who is on call for payments?"
        )


def _print_heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)

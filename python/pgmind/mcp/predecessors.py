"""Finds the earlier memories that a store may have made out of date, for the agent to confirm."""

from collections.abc import Sequence

from pgmind import Mind, NotFound, PermissionDenied, Stored, prompt

# Together, these keep a receipt's texts within about 4,000 tokens.
_MAX_MEMORY_COUNT = 20
_MAX_CONTENT_LENGTH = 200


def fetch_likely_predecessors(
    mind: Mind, stored: Sequence[Stored], space: str | None
) -> dict[int, list[prompt.Row]]:
    """Returns them by the new memory's id. The memories of one call are not predecessors of one another."""
    new_ids = [memory.id for memory in stored if memory.action == "new"]
    predecessors: dict[int, list[prompt.Row]] = {}
    for id in new_ids[:_MAX_MEMORY_COUNT]:
        try:
            rows = mind.sql(
                "select * from pgmind.list_likely_predecessors(%s, %s)", [id, space or mind.space]
            )
        except PermissionDenied, NotFound:  # a write-only key, or a concurrent forget: the store succeeded
            break
        for row in rows:
            if row["predecessor_id"] not in new_ids:
                predecessors.setdefault(id, []).append(
                    {"id": row["predecessor_id"], "content": row["content"][:_MAX_CONTENT_LENGTH]}
                )
    return predecessors

"""recall: what a message gains from its position in a thread."""

from datetime import UTC, datetime, timedelta

import pytest

START = datetime(2026, 3, 2, 12, tzinfo=UTC)
QUERY = "which kayak did I buy?"
ANSWER = (
    "I bought a red sea kayak with a rudder, two hatches and a padded seat at the harbour shop on Friday."
)
FILLERS = [f"The {animal} is asleep." for animal in ("cat", "dog", "parrot", "rabbit", "gecko", "hamster")]


def store_message(mind, thread, minute, content):
    return mind.store(content, "chat", thread=thread, created_at=START + timedelta(minutes=minute)).id


def store_thread(mind, thread, contents):
    return [store_message(mind, thread, minute, content) for minute, content in enumerate(contents)]


def get_context_by_id(mind):
    return {hit.id: hit.why["context"] for hit in mind.recall(QUERY, top_k=30, reinforce=False)}


@pytest.mark.parametrize(("content", "expected_gain"), [(ANSWER, True), ("I bought a kayak.", False)])
def test_the_first_message_of_a_thread_gains_unless_it_is_short(mind, content, expected_gain):
    first, _ = store_thread(mind, "a", [content, FILLERS[0]])
    _, later = store_thread(mind, "b", [FILLERS[0], content])
    context = get_context_by_id(mind)
    assert (context[first] > context[later]) == expected_gain


def test_a_backfilled_message_becomes_the_start_of_its_thread(mind):
    contents = [ANSWER, FILLERS[0], ANSWER.replace("red", "blue")]
    in_order = store_thread(mind, "a", contents)
    backfilled = [store_message(mind, "b", *message) for message in reversed(list(enumerate(contents)))][::-1]
    context = get_context_by_id(mind)
    assert [context[i] for i in backfilled] == pytest.approx([context[i] for i in in_order], abs=1e-4)


def test_a_distant_message_gains_from_the_best_hit_of_its_thread(mind):
    detail = "The paddle for the kayak was expensive."
    *_, with_answer = store_thread(mind, "a", [ANSWER, *FILLERS, detail])
    *_, without_answer = store_thread(mind, "b", ["Good morning.", *FILLERS, detail])
    context = get_context_by_id(mind)
    assert context[with_answer] > context[without_answer]

    mind.configure("context_weight", "0", space=mind.space)
    assert set(get_context_by_id(mind).values()) == {0}

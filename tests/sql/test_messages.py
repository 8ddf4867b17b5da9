"""store_messages: what is stored of a conversation, and which messages count as sent before."""

import json

import pytest

from pgmind import errors


def build_messages(text):
    """A message for each word. Those in capitals are the assistant's."""
    return [{"role": "assistant" if word.isupper() else "user", "content": word} for word in text.split()]


def read_thread(caller):
    return [memory.content for memory in caller.recent(thread="t", top_k=100)][::-1]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (["a B", "a B", "a B yes C yes"], "a B yes C yes"),  # a retry, then the whole conversation
        (["a B c D", "c D e F", "e F g"], "a B c D e F g"),  # a sliding window
        (["next A", "next B", "next C"], "next A next B next C"),  # only the new messages
        (["a B c D", "a B"], "a B c D"),  # an earlier request arrives late
        (["a B c D", "a B c E", "a B c E f"], "a B c D E f"),  # a regenerated answer
    ],
)
def test_sending_a_conversation_again_adds_only_its_new_messages(caller, calls, expected):
    for text in calls:
        caller.store_messages(build_messages(text), "t", "chat")
    assert read_thread(caller) == expected.split()


def test_a_conversation_is_recognized_after_its_first_message_is_forgotten(caller):
    caller.forget(caller.store_messages(build_messages("a B c"), "t", "chat")[0].id)
    stored = caller.store_messages(build_messages("a B c D"), "t", "chat")
    assert [s.action for s in stored] == ["new", "unchanged", "unchanged", "new"]


def test_only_the_text_of_participants_is_stored(db, caller, space):
    messages = [
        {"role": "system", "content": "Be brief"},
        {
            "role": "user",
            "name": "Ann",
            "content": [
                {"type": "text", "text": "Look"},
                {"type": "image_url"},
                {"type": "input_text", "text": "here"},
            ],
        },
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "42"},
        {"role": "assistant", "content": "Seen", "external_id": "m5"},
    ]
    query = "select * from pgmind.list_new_messages(%s, 't', %s)", [json.dumps(messages), space]
    assert db.execute(*query).fetchall() == [(2, "Look\nhere"), (5, "Seen")]

    stored = caller.store_messages(messages, "t", "chat", tags=["support"])
    assert [s.action for s in stored] == ["skipped", "new", "skipped", "skipped", "new"]
    memories = [caller.get(s.id) for s in stored if s.id]
    assert [(m.speaker, m.tags) for m in memories] == [("Ann", ["support"]), ("assistant", ["support"])]
    assert db.execute(*query).fetchall() == []


@pytest.mark.parametrize(
    "bad", [{"content": "no role"}, {"role": "user", "content": "x", "created_at": "soon"}]
)
def test_a_bad_message_is_named_and_nothing_is_stored(caller, bad):
    with pytest.raises(errors.InvalidInput, match="2: "):
        caller.store_messages([*build_messages("a"), bad], "t", "chat")
    assert read_thread(caller) == []

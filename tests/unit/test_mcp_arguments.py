"""The coercion and validation of the MCP tools' arguments."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from pgmind.mcp import arguments
from pgmind.mcp.tools import TOOLS

REQUIRED_VALUES = {
    "content": "Backups run nightly",
    "source": "chat",
    "query": "backups",
    "id": 1,
    "replaced_by": 2,
    "items": [{"content": "Backups run nightly", "source": "chat"}],
}
MODELS = [tool.argument_model for tool in TOOLS.values()]


def parse_arguments(model, **values):
    required = {
        name: REQUIRED_VALUES[name] for name, field in model.model_fields.items() if field.is_required()
    }
    return model.model_validate(required | values, context=set()).to_keywords()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("blank", ["", " ", None, [], [""], {}, "[]", "null"])
def test_a_blank_optional_argument_is_omitted(model, blank):
    blanks = {name: blank for name, field in model.model_fields.items() if not field.is_required()}
    assert parse_arguments(model, **blanks) == parse_arguments(model)


@pytest.mark.parametrize("model", MODELS)
def test_every_tool_ignores_a_clients_own_arguments(model):
    extra = {"wait_for_previous": True, "toolCallId": "call_1", "_meta": {"a": 1}}
    assert parse_arguments(model, **extra) == parse_arguments(model)


@given(st.sampled_from(MODELS), st.data())
def test_a_name_with_a_missing_letter_is_an_error(model, data):
    name = data.draw(st.sampled_from([name for name in model.model_fields if len(name) > 3]))
    index = data.draw(st.integers(0, len(name) - 1))
    with pytest.raises(ValidationError, match="no such argument"):
        parse_arguments(model, **{name[:index] + name[index + 1 :]: "x"})


@pytest.mark.parametrize("name", ["limit", "topK", "user_id", "start_date", "project", "private", "ttl"])
@pytest.mark.parametrize("model", [arguments.Recall, arguments.Store])
def test_a_synonym_of_an_argument_is_an_error(model, name):
    with pytest.raises(ValidationError, match="no such argument"):
        parse_arguments(model, **{name: 3})


def test_a_destructive_tool_ignores_no_unknown_argument():
    assert parse_arguments(arguments.Pin, simulate=True) == {"id": 1}
    with pytest.raises(ValidationError, match="simulate: no such argument"):
        parse_arguments(arguments.Delete, simulate=True)


def test_lists_ids_and_choices_are_coerced():
    keywords = parse_arguments(
        arguments.Store, tags="ops, db,", supersedes="#3, 4", category="Fact", thread=7
    )
    expected = {"tags": ["ops", "db"], "supersedes": [3, 4], "category": "fact", "thread": "7"}
    assert keywords.items() >= expected.items()

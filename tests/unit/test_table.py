"""Tables for a terminal and for a pipe."""

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from pgmind.cli.table import format_unwrapped_table, format_wrapped_table

ROWS = [("id", "memory", "tags"), ("7", "Builds run on Buildkite", "ci"), ("120", "東京\nTokyo", "")]
IS_NUMERIC = [True, False, False]


def test_numbers_are_right_aligned_and_text_wraps_at_spaces():
    assert format_wrapped_table(ROWS, IS_NUMERIC, 24) == [
        " id  memory         tags",
        "  7  Builds run on  ci",
        "     Buildkite",
        "120  東京",
        "     Tokyo",
    ]


def test_wide_terminal_and_pipe_get_the_same_table():
    assert format_wrapped_table(ROWS, IS_NUMERIC, 200) == format_unwrapped_table(ROWS, IS_NUMERIC)


def test_markup_and_emoji_codes_are_plain_text():
    text = "[red]Builds[/red] :smile: [/]"
    assert format_wrapped_table([(text,)], [False], 80) == [text]


@given(st.text("ab 東é\u0301🙂\n", max_size=200), st.integers(7, 60))
def test_wrapping_keeps_every_character_within_the_width(text, width):
    lines = format_wrapped_table([("123", text)], [True, False], width)
    assert "".join("".join(lines).split()) == "123" + "".join(text.split())
    assert max(map(cell_len, lines)) <= width

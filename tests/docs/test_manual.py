"""The manual's links lead somewhere, and it leaves out no page, command or method."""

import re

import click
import pytest

import pgmind
from pgmind import cli
from tests.support.manual import PAGES, ROOT, extract_examples, parse_markdown


def list_links(page):
    inline = [child for token in parse_markdown(page.read_text("utf-8")) for child in token.children or []]
    targets = [child.attrGet("href") or child.attrGet("src") for child in inline]
    return [target for target in targets if target and "://" not in target]


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for link in list_links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert set(others) <= {ROOT / link for link in list_links(readme)}


def test_every_command_and_method_is_described():
    def list_undocumented(names, page):
        text = (ROOT / "docs" / page).read_text("utf-8")
        return [name for name in names if not re.search(rf"`(mind\.)?{name}\b", text)]

    assert list_undocumented(cli.main.list_commands(click.Context(cli.main)), "cli.md") == []
    assert list_undocumented([name for name in dir(pgmind.AsyncMind) if name[0] != "_"], "python.md") == []


def test_a_block_is_run_unless_a_mark_gives_a_reason():
    def parse_examples(text):
        return [(example.code.split(), example.shown) for example in extract_examples(text)]

    block = "```sh\none\ntwo\n```\n"
    whole = (["one", "two"], None)
    assert parse_examples(f"{block}```text\nout\n```") == [(["one", "two"], "out\n")]
    assert parse_examples(f"{block}Words.\n```text\nout\n```") == [whole]
    assert parse_examples(f"<!-- not run: it is slow -->\n{block}{block}") == [whole]
    assert parse_examples(f"<!-- not run: -->\n{block}") == [whole]
    assert parse_examples(f"<!-- not run `one`: it is slow -->\n{block}") == [(["two"], None)]
    assert parse_examples(f"<!-- given: zero -->\n{block}") == [(["zero"], None), whole]
    with pytest.raises(AssertionError, match="must be one of"):
        parse_examples("```bash\none\n```")

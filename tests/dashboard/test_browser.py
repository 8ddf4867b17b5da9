"""Listing, searching and reading memories in Chromium."""

import re

from playwright.sync_api import expect

from pgmind.dashboard import discovery
from tests.dashboard.helpers import (
    click_button,
    click_link,
    expect_panel,
    expect_rows,
    get_past_time,
    open_memory,
    submit_search,
)


def test_token_is_required_and_an_empty_space_refreshes(page, dashboard, mind):
    page.clock.install()
    page.goto(dashboard.url.partition("#")[0])
    expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("pgmind ui")
    page.goto(discovery.write_redirect_page(dashboard.port, dashboard.url))
    expect(page.get_by_role("main")).to_contain_text("Nothing remembered yet")
    page.get_by_role("heading").select_text()
    assert "token" not in page.url and page.context.cookies() == []
    mind.store("Builds run on Buildkite", "chat")
    page.clock.run_for(60_000)
    expect_rows(page).to_have_text(["Builds run on Buildkite"])


def test_list_is_filtered_and_sorted(page, dashboard, mind, space):
    coder = mind.using(key=mind.register_agent("coder"))
    texts = ["The deploy broke checkout", "Builds run on Buildkite", "Priya is on call", "The office moved"]
    coder.store(texts[0], "chat", category="failure", importance=0.3, tags="ci")
    coder.store(texts[1], "chat", importance=0.9, tags=["ci", "infra"], created_at=get_past_time(1))
    mind.store(texts[2], "chat", importance=0.2, created_at=get_past_time(2))
    mind.store(texts[3], "chat", importance=0.2, created_at=get_past_time(200))
    mind.store("Another tenant's fact", "chat", space=f"{space}-other")
    mind.maintain()
    page.goto(dashboard.url)
    expect_rows(page).to_have_text(texts)
    expect(page.locator(".row .band")).to_have_text(["Fading", "Strong", "Critical", "Dormant"])
    expect(page.locator(".tile b")).to_have_text(["1"] * 4)
    for link, expected in (
        ("Strongest", [1, 0, 2, 3]),
        ("coder 2", [1, 0]),
        ("Failure 1", [0]),
        ("All 2", [1, 0]),
        ("infra 1", [1]),
    ):
        click_link(page, link)
        expect_rows(page).to_have_text([texts[n] for n in expected])
    page.go_back()
    expect_rows(page).to_have_text([texts[1], texts[0]])
    page.get_by_label("Space").select_option(f"{space}-other")
    expect_rows(page).to_have_text(["Another tenant's fact"])


def test_list_is_paginated(page, dashboard, mind):
    mind.store_many({"content": f"Message {n}", "source": "chat", "thread": "t"} for n in range(26))
    page.goto(dashboard.url)
    expect_rows(page).to_have_count(25)
    click_link(page, "Next")
    expect_rows(page).to_have_text(["Message 0"])


def test_search_shows_shares_and_the_window_in_the_browsers_zone(page, dashboard, mind):
    mind.store("We postponed the mobile app", "meeting", created_at="2024-03-05T10:00:00+09:00")
    page.goto(dashboard.url)
    page.get_by_role("searchbox").fill("what was postponed on 5 March 2024?")
    page.keyboard.press("Enter")
    expect(page.locator(".window")).to_have_text("5 Mar 2024")
    expect(page.locator(".signals")).to_contain_text(re.compile(r"meaning \+0.*keyword \+0.*time \+0"))
    expect(page.locator(".signals > :last-child")).to_contain_text(re.compile(r"^substance \u22120"))
    expect(page.locator('[data-signal="substance"], [data-signal="strength"]')).to_have_count(0)
    page.get_by_role("searchbox").fill("what is the capital of France?")
    page.keyboard.press("Enter")
    click_link(page, "Show the nearest anyway")
    expect_rows(page).to_have_text(["We postponed the mobile app"])


def test_a_memory_is_read_pinned_and_forgotten_by_keyboard(page, dashboard, mind):
    other = mind.store("The cache is kept in S3", "wiki", created_at=get_past_time(30)).id
    old = mind.store("Builds run on Jenkins", "onboarding", created_at=get_past_time(20)).id
    new = mind.store("Builds run on Buildkite", "chat", supersedes=old, metadata={"run": 2**60 + 1}).id
    mind.store("Builds run on Buildkite", "README")
    mind.link(new, other, relation="needs")
    page.goto(dashboard.url)
    expect_rows(page).to_have_count(2)
    for key in ("j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect_panel(page, "Provenance").to_contain_text(re.compile("Learned.*chat.*Stated again.*README"))
    expect_panel(page, "Versions").to_contain_text(re.compile("Replaced.*Jenkins.*Current.*Buildkite"))
    expect_panel(page, "Neighbours").to_contain_text(re.compile("S3.*this → needs → 1"))
    expect(page.locator(".graph .arrowhead")).to_have_count(1)
    expect_panel(page, "Details").to_contain_text(str(2**60 + 1))
    expect(page.get_by_role("img", name="Decay curve")).to_be_visible()

    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()
    assert mind.get(new).pinned
    for key in ("Tab", "Enter", "Enter"):  # the dialog opens on Cancel
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert mind.get(new)
    page.keyboard.press("Enter")
    expect_panel(page, "Affected memories").to_contain_text(re.compile("Buildkite.*Jenkins.*Replaced"))
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect_rows(page).to_have_text(["The cache is kept in S3"])
    assert mind.get(new) is None and mind.get(old) is None
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()


def test_markup_is_escaped_and_fits_a_narrow_viewport_in_both_themes(page, dashboard, mind, space):
    markup = "<img src=x onerror=alert(1)>&amp;\"'" + "w" * 60
    there = mind.using(space=space + markup)
    writer = there.using(key=there.register_agent(markup))
    id = writer.store(
        markup, markup, tags=[markup], speaker=markup, thread=markup, metadata={markup: markup}
    ).id
    there.link(id, writer.store(f"Unrelated {markup * 20}", "chat").id, relation=markup)
    mind.store("Priya is on call", "chat")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(dashboard.url)

    def check(selector):
        expect(page.locator(selector).first).to_contain_text(markup)
        expect(page.locator("main img")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.get_by_label("Space").select_option(space + markup)
    check(".row .content")
    page.get_by_role("searchbox").fill(markup)
    page.keyboard.press("Enter")
    check(".search-header")
    page.locator(f"[data-key=memory-{id}]").click()
    check(".memory h1")

    expect(page.locator("html")).to_have_css("background-color", "rgb(245, 246, 249)")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", "rgb(13, 15, 21)")


def test_counts_follow_the_filter_and_a_search_reports_the_matches_that_it_hides(page, dashboard, mind):
    mind.store("Builds run on Buildkite", "chat", tags="ci")
    mind.store("Lunch is at noon", "chat", tags="office")
    page.goto(dashboard.url)
    expect(page.locator(".total h1")).to_have_text("2 memories")
    click_link(page, "office 1")
    expect(page.locator(".total h1")).to_have_text("1 memory")
    expect(page.locator(".cloud a")).to_have_text(["office 1"])
    submit_search(page, "where do builds run?")
    expect_panel(page, "Memories").to_contain_text("The filters hide 1 match")
    click_link(page, "Clear filters")
    expect_rows(page).to_have_text(["Builds run on Buildkite"])
    expect(page.get_by_role("list", name="Signals")).to_contain_text("keyword: words shared")


def test_memory_page_has_one_time_zone_and_each_versions_state_and_period(page, dashboard, mind):
    old = mind.store("Builds run on Jenkins", "chat", created_at="2024-03-05T20:00:00Z").id
    current = mind.store(
        "Builds run on Buildkite", "chat", created_at="2025-01-01T00:00:00Z", supersedes=old
    ).id
    mind.store("Builds run on Bazel", "chat", created_at="2099-01-01T00:00:00Z", supersedes=current)
    open_memory(page, dashboard, old)
    expect_panel(page, "Provenance").to_contain_text("6 Mar 2024")
    expect_panel(page, "Details").to_contain_text("6 Mar 2024, 05:00")
    expect(page.get_by_role("region", name="Versions").get_by_role("listitem")).to_contain_text(
        [
            "Replaced6 Mar 2024, 05:00 \u2013 1 Jan 2025, 09:00",
            "Current1 Jan 2025, 09:00 \u2013 1 Jan 2099, 09:00",
            "Not yet validfrom 1 Jan 2099, 09:00",
        ]
    )
    expect_panel(page, "Decay").to_contain_text("It is replaced")


def test_decay_caption_follows_dormancy_and_pinning(page, dashboard, mind):
    id = mind.store("The office moved", "chat", importance=0.2, created_at=get_past_time(400)).id
    mind.maintain()
    open_memory(page, dashboard, id)
    expect_panel(page, "Decay").to_contain_text(re.compile("It is dormant.*Strong: 40% or more"))
    click_button(page, "Pin")
    expect_panel(page, "Decay").to_contain_text("It is pinned")


def test_a_tag_from_a_restatement_is_shown_as_explicit(page, dashboard, mind):
    id = mind.store("Builds run on Buildkite", "chat", tags="ci").id
    assert mind.store("Builds run on Buildkite", "wiki", tags=["ci", "infra"]).id == id
    open_memory(page, dashboard, id)
    expect_panel(page, "Tags").to_contain_text("ExplicitciinfraInferredNone")


def test_back_restores_scroll_position_and_focus(page, dashboard, mind):
    mind.store_many({"content": f"Message {n}", "source": "chat", "thread": "t"} for n in range(25))
    page.goto(dashboard.url)
    link = page.get_by_role("link", name="Message 3", exact=True)
    link.focus()
    scroll_position = page.evaluate("scrollY")
    assert scroll_position > 500
    for go_back in (page.go_back, lambda: click_link(page, "Back to the list")):
        page.keyboard.press("Enter")
        expect(page.locator(".memory h1")).to_have_text("Message 3")
        go_back()
        expect(link).to_be_focused()
        assert page.evaluate("scrollY") == scroll_position


def test_narrow_window_shows_every_filter_and_right_to_left_text_keeps_its_direction(page, dashboard, mind):
    mind.store("הפגישה נדחתה ליום שני!", "chat", speaker="Dana", tags=[f"topic-{n}" for n in range(10)])
    page.set_viewport_size({"width": 360, "height": 900})
    page.goto(dashboard.url)
    expect_rows(page).to_have_css("direction", "rtl")
    links = page.get_by_role("navigation", name="Filters").get_by_role("link")
    assert (
        links.evaluate_all("links => links.map(a => a.getBoundingClientRect().right <= 360)") == [True] * 15
    )

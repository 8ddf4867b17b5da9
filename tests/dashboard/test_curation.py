"""Adding, correcting and deleting memories in Chromium."""

import re

from playwright.sync_api import expect

from tests.dashboard.helpers import (
    click_button,
    click_link,
    expect_panel,
    get_past_time,
    open_memory,
    submit_dialog,
)


def test_memory_is_added_edited_and_retracted(page, dashboard, mind):
    page.goto(dashboard.url)
    click_button(page, "Add a memory")
    page.get_by_label("Text").fill("Builds run on Jenkins")
    page.get_by_label("Tags, one a line").fill("ci\nslow, but works")
    submit_dialog(page, "Add")
    expect(page.locator(".memory h1")).to_have_text("Builds run on Jenkins")
    (first,) = mind.recent()
    assert (first.source, first.tags) == ("dashboard", ["ci", "slow, but works"])

    click_button(page, "Edit")
    page.get_by_label("Tags, one a line").fill("")
    submit_dialog(page, "Save")
    expect_panel(page, "Tags").to_contain_text("ExplicitNone")
    click_button(page, "Edit")
    page.get_by_label("Text").fill(" ")
    click_button(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("Content is empty")
    page.get_by_label("Text").fill("Builds run on Buildkite")
    submit_dialog(page, "Save")
    expect_panel(page, "Versions").to_contain_text(re.compile("Replaced.*Jenkins.*Current.*Buildkite"))

    click_button(page, "Retract")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Buildkite.*Jenkins"))
    submit_dialog(page, "Retract")
    expect(page.locator(".memory h1")).to_have_text("Builds run on Jenkins")
    assert [(memory.id, memory.state) for memory in mind.history(first.id)] == [(first.id, "live")]


def test_rejected_submission_keeps_the_focus_in_the_dialog(page, dashboard):
    page.goto(dashboard.url)
    click_button(page, "Add a memory")
    page.get_by_label("Text").fill(" ")
    click_button(page, "Add")
    expect(page.get_by_role("dialog")).to_contain_text("Content is empty")
    expect(page.get_by_role("button", name="Add", exact=True)).to_be_focused()


def test_timeline_labels_the_period_of_an_outdated_version(page, dashboard, mind, db, space):
    older_id = mind.store("Priya has the pager", "chat", created_at=get_past_time(9)).id
    db.execute(
        "insert into pgmind._inferred_update (space, predecessor_id, successor_id, probability)"
        " values (%s, %s, %s, 0.9)",
        [space, older_id, mind.store("Marco took over", "chat").id],
    )
    open_memory(page, dashboard, older_id)
    expect_panel(page, "Versions").to_contain_text(re.compile(r"Outdated by #\d+\s*in effect from"))


def test_memory_is_marked_as_replaced_and_restored(page, dashboard, mind):
    old = mind.store("Priya carries the pager", "chat", created_at=get_past_time(9)).id
    new = mind.store("Marco took over on-call duty", "chat").id
    open_memory(page, dashboard, old)
    click_button(page, "Replaced by…")
    page.get_by_label("Marco took over").check()
    submit_dialog(page, "Mark as replaced")
    expect(page.locator(".memory header")).to_contain_text(f"Replaced by #{new}")
    click_button(page, "Restore")
    expect(page.get_by_role("region", name="Versions").locator("b")).to_have_text(["Current"])
    assert [mind.get(id).state for id in (old, new)] == ["live", "live"]


def test_inferred_updates_are_marked_and_reviewed_by_keyboard(page, dashboard, mind, db, space):
    older_ids = []
    for older, newer in (
        ("Lunch is served upstairs", "Parking costs extra"),
        ("Priya has the pager", "Marco took over"),
    ):
        older_ids.append(mind.store(older, "chat", created_at=get_past_time(9)).id)
        db.execute(
            "insert into pgmind._inferred_update (space, predecessor_id, successor_id, probability)"
            " values (%s, %s, %s, 0.9)",
            [space, older_ids[-1], mind.store(newer, "chat").id],
        )
    page.goto(dashboard.url)
    expect(page.locator(".row .warning")).to_contain_text(["Outdated by", "Outdated by"])
    click_link(page, "Review updates 2")
    expect(page.locator(".update").first).to_contain_text(re.compile("Older.*Priya.*Newer.*Marco"))
    for key in "jc":
        page.keyboard.press(key)
    expect(page.locator(".update")).to_have_count(1)
    expect(page.locator(".update")).to_be_focused()
    page.keyboard.press("d")
    expect(page.get_by_role("main")).to_contain_text("Nothing to review")
    assert [mind.get(id).state for id in older_ids] == ["live", "replaced"]


def test_filtered_selection_is_forgotten_exactly_as_listed(page, dashboard, mind):
    old = mind.store("Ann lives in Leeds", "chat", created_at=get_past_time(9)).id
    mind.store("Ann lives in York", "chat", tags="ann", supersedes=old)
    mind.store("Bob lives in Hull", "chat", tags="bob")
    page.goto(f"{dashboard.url}&tag=ann")
    click_button(page, "Forget these…")
    expect(page.get_by_role("dialog").locator(".content")).to_have_text(
        ["Ann lives in York", "Ann lives in Leeds"]
    )
    mind.store("Her plan renews in May", "chat", tags="ann")
    submit_dialog(page, "Forget permanently")
    assert [memory.content for memory in mind.recent()] == ["Her plan renews in May", "Bob lives in Hull"]
    assert mind.get(old) is None


def test_retag_applies_only_the_ticked_changes_of_its_preview(page, dashboard, mind):
    for text in (
        "backups are nightly",
        "allows 200 connections",
        "replicas lag at noon",
        "holds the invoices",
    ):
        mind.store(f"Postgres {text}", "runbook", tags="postgres")
    for text in ("Priya is on call", "The office moved", "Lunch is at one", "Reports go out on Monday"):
        mind.store(text, "chat")
    ticked = mind.store("Vacuum on Postgres runs at night", "runbook", tags="night").id
    unticked = mind.store("Our cat is called Postgres", "chat").id
    page.goto(dashboard.url)
    click_button(page, "Preview retag")
    expect_panel(page, "Changes").to_contain_text(
        re.compile(r"Vacuum.*\+ postgres.*(#\d+ Postgres|“postgres”)")
    )
    page.get_by_role("dialog").get_by_role("listitem").filter(has_text="Our cat").get_by_role(
        "checkbox"
    ).uncheck()
    later = mind.store("Postgres upgrades happen in June", "runbook").id
    assert mind.get(ticked).tags == ["night"]
    submit_dialog(page, "Apply")
    assert [mind.get(id).tags for id in (ticked, unticked, later)] == [["night", "postgres"], [], []]
    assert [change.id for change in mind.retag()] == [later]
    click_link(page, "Vacuum")
    expect_panel(page, "Tags").to_contain_text(re.compile("Explicit.*night.*Inferred.*postgres"))

"""Actions and assertions that the browser tests share."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect


def get_past_time(days):
    return datetime.now(UTC) - timedelta(days)


def expect_rows(page):
    return expect(page.locator(".row .content"))


def expect_panel(page, name):
    return expect(page.get_by_role("region", name=name))


def click_link(page, name):
    page.get_by_role("link", name=name).click()


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def submit_dialog(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name).click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def submit_search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")


def open_memory(page, dashboard, id):
    page.goto(f"{dashboard.url}&id={id}")
    expect(page.locator(".memory header")).to_contain_text(f"#{id}")

"""The dashboard in Chromium during outages and lock waits, in a large space, and beside the MCP server."""

import random
import socket

import psycopg
from playwright.sync_api import expect
from psycopg.conninfo import conninfo_to_dict

import pgmind
from pgmind.dashboard import Dashboard, discovery
from tests.dashboard.helpers import click_button, click_link, expect_rows, open_memory, submit_dialog
from tests.support.faults import wait_until
from tests.support.mcp_clients import COMMAND, connect_stdio

FACT = "Builds run on Buildkite"


def test_page_reports_an_outage_and_recovers_without_a_reload(page, fresh_dsn, db, tmp_path, monkeypatch):
    monkeypatch.setenv("PGMIND_HOME", str(tmp_path))
    database = conninfo_to_dict(fresh_dsn)["dbname"]
    banner = expect(page.locator("#banner"))
    with pgmind.connect(fresh_dsn) as mind, Dashboard(lambda: mind, 0) as dashboard:
        mind.store(FACT, "chat")
        page.goto(dashboard.url)
        expect_rows(page).to_have_text([FACT])

        page.route("**/api/**", lambda route: route.abort())
        banner.to_contain_text("can't be reached")
        page.unroute("**/api/**")
        banner.to_be_empty()

        # To its clients, this is a restart: sessions end, and new ones are refused for a while.
        db.execute(f"alter database {database} allow_connections false")
        db.execute("select pg_terminate_backend(pid) from pg_stat_activity where datname = %s", [database])
        banner.to_contain_text("Retrying")
        click_link(page, FACT)
        expect(page.get_by_role("main")).to_contain_text("This page can't be loaded")
        db.execute(f"alter database {database} allow_connections true")
        expect(page.locator(".memory h1")).to_have_text(FACT)
        banner.to_be_empty()


def test_error_message_that_ends_with_a_question_mark_gets_no_period(page, dashboard):
    page.goto(dashboard.url)
    expect(page.get_by_role("main")).to_contain_text("Nothing remembered yet")
    body = {"error": "is the server running?", "hint": "Check the DSN."}
    page.route("**/api/**", lambda route: route.fulfill(status=503, json=body))
    expect(page.locator("#banner")).to_contain_text("Is the server running? Check the DSN.")


def test_page_stays_usable_while_a_write_waits_for_a_lock(page, dsn, space, tmp_path, monkeypatch):
    monkeypatch.setenv("PGMIND_HOME", str(tmp_path))
    with pgmind.connect(dsn, space=space) as mind, Dashboard(lambda: mind, 0) as dashboard:
        id = mind.store(FACT, "chat").id
        open_memory(page, dashboard, id)
        with psycopg.connect(dsn) as blocker:
            blocker.execute("select pgmind.pin(%s, %s, false)", [id, space])
            click_button(page, "Pin")
            expect(page.get_by_role("status")).to_contain_text("Waiting for the database")
            for _ in range(6):  # a browser's limit of connections to one host
                click_button(page, "Pin")
            click_link(page, "Back to the list")
            expect_rows(page).to_have_text([FACT])
        expect(page.locator(".row")).to_contain_text("Pinned")


def test_mcp_servers_dashboard_shows_changes_at_once_in_a_large_space(page, bare_dsn, tmp_path, monkeypatch):
    monkeypatch.setenv("PGMIND_HOME", str(tmp_path))
    rng = random.Random(1)
    with psycopg.connect(bare_dsn, autocommit=True) as connection:
        # The graph takes most of the time of a bulk store, and this test does not read it.
        connection.execute(
            "create or replace function pgmind._add_to_graph(in_space text, ids bigint[]) returns void"
            " language sql as ''"
        )
    with pgmind.connect(bare_dsn) as mind:
        mind.configure("infer_updates", "false")
        mind.store_many(
            {
                "content": f"Note {n}",
                "source": "chat",
                "thread": "t",
                "importance": 0.3,
                "tags": ["rare" if n < 3 else "common"],
                "embedding": [rng.random() - 0.5 for _ in range(384)],
            }
            for n in range(2010)
        )
        mind.sql("select pgmind._refresh_views()", writes=True)
        assert mind.sql("select count(*) from pgmind._strengths") == [{"count": 2010}]

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*COMMAND, "--ui-port", str(port)]
    with (tmp_path / "log").open("w") as log, connect_stdio(command, log, PGMIND_DSN=bare_dsn):
        page.goto(wait_until(lambda: discovery.find_running_url(port)) + "&sort=strongest")
        total = expect(page.locator(".total h1"))
        total.to_have_text("2,010 memories")
        click_button(page, "Add a memory")
        page.get_by_label("Text").fill(FACT)
        page.get_by_label("Tags, one a line").fill("rare")
        submit_dialog(page, "Add")
        click_link(page, "Back to the list")
        total.to_have_text("2,011 memories")
        expect(page.locator(".row .content").first).to_have_text(FACT)
        click_link(page, "rare 4")
        total.to_have_text("4 memories")
        click_button(page, "Forget these…")
        submit_dialog(page, "Forget permanently")
        click_link(page, "Clear filters")
        total.to_have_text("2,007 memories")

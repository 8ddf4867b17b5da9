"""Every release upgrades by every route, with its data intact, to the catalog of a new install."""

import io
import json

import psycopg
import pytest
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.operations import Operations
from click.testing import CliRunner

import pgmind
from pgmind import cli, migration
from pgmind.embedding import models
from pgmind.install import build, installer, schema
from pgmind.install.restore import restore_backup
from tests.support.deploying import read_catalog, run_query
from tests.support.sample_database import (
    CAT,
    SECRET,
    populate_database,
    read_public_state,
    recall_queries,
    select_fields,
    store_new_memory,
)

FIRST_VERSION = "0.1.0"
OLD_VERSIONS = schema.list_versions()[:-1]
USER_OBJECTS = """
    create view hits with (security_barrier) as select * from pgmind.recall('cat', reinforce => false);
    create view hit_contents as select content from hits;
    create view newest as select id, m.content from pgmind.recent() join pgmind.memories as m using (id);
    create function count_hits(query text) returns bigint
        return (select count(*) from pgmind.recall(query, reinforce => false));
    grant select on hits to pg_monitor;
    grant execute on function pgmind.recall to pg_monitor
"""


@pytest.fixture(scope="module")
def fresh_catalog(server):
    dsn = server.create_database("fresh")
    server.run_script(dsn, schema.build_install_script())
    return read_catalog(dsn)


def upgrade_by_route(route, server, dsn):
    if route == "command":
        result = CliRunner().invoke(cli.main, ["upgrade", "--dsn", dsn])
        assert result.exit_code == 0, result.output
    elif route == "script":
        server.run_script(dsn, CliRunner().invoke(cli.main, ["install", "--sql"]).stdout)
    elif route == "extension":
        run_query(dsn, "alter extension pgmind update")
    else:
        with psycopg.connect(dsn) as conn:
            engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: conn)
            with engine.begin() as connection, Operations.context(MigrationContext.configure(connection)):
                migration.upgrade(pgmind.__version__)


def assert_upgraded(dsn, keys, original):
    assert run_query(dsn, "select pgmind.version()") == [(pgmind.__version__,)]
    assert select_fields(read_public_state(dsn, keys), original) == original
    assert run_query(dsn, "select * from pgmind.check()") == []
    assert [hits[0][0] for hits in recall_queries(dsn)[:3]] == [CAT, "The rent is 950", "Priya runs billing"]
    assert store_new_memory(dsn) > max(memory["id"] for memory in original["memories"])
    assert [row for row in run_query(dsn, "select detail from pgmind.maintain()") if "error" in row[0]] == []


def test_sample_database_holds_every_kind_of_data(create_database):
    dsn = create_database("psql", FIRST_VERSION)
    state = read_public_state(dsn, populate_database(dsn))
    assert {"agent", "restatement", "version", "link", "active_day"} <= state["export"].keys()
    for field in ("pinned", "tags_gained", "tags_added", "thread", "recalls", "dormant_at", "embedding"):
        assert any(record[field] for record in state["export"]["memory"]), field
    assert {memory["state"] for memory in state["memories"]} == {"live", "replaced", "expired"}
    assert (SECRET in state["ann"], SECRET in state["reader"], state["revoked"]) == (True, False, "PM006")
    assert state["settings"] == {"time_zone": ["Europe/Paris"], "decay_fact": [0.05]}


@pytest.mark.parametrize("version", OLD_VERSIONS)
@pytest.mark.parametrize("route", ["command", "script", "alembic", "extension"])
def test_upgrade_keeps_data_and_user_objects(create_database, server, fresh_catalog, route, version):
    dsn = create_database("extension" if route == "extension" else "psql", version)
    keys = populate_database(dsn)
    run_query(dsn, USER_OBJECTS)
    original = read_public_state(dsn, keys)

    upgrade_by_route(route, server, dsn)

    assert run_query(
        dsn, "select content, count_hits('cat') from hit_contents join newest using (content)"
    ) == [(CAT, 1)]
    assert run_query(
        dsn,
        "select reloptions, has_table_privilege('pg_monitor', oid, 'select'),"
        " has_function_privilege('pg_monitor', 'pgmind.recall'::regproc, 'execute'),"
        " exists (select from pg_depend where objid = c.oid and deptype = 'e')"
        " from pg_class as c where relname = 'hits'",
    ) == [(["security_barrier=true"], True, True, False)]
    run_query(dsn, "revoke execute on function pgmind.recall from pg_monitor")
    assert read_catalog(dsn) ^ fresh_catalog == set()
    assert_upgraded(dsn, keys, original)


def test_changed_signature_names_materialized_view_and_keeps_plain_views(create_database):
    dsn = create_database("psql")
    source = "create or replace function pgmind.spaces("
    script = schema.build_reapply_script()
    assert script.count(source) == 1
    script = script.replace(source, f"{source}unused int default null, ")
    run_query(dsn, "create view plain as select * from pgmind.spaces()")
    run_query(dsn, "create materialized view cached as select * from pgmind.spaces()")
    with pytest.raises(psycopg.Error, match=r"objects depend on: .*materialized view public\.cached\n"):
        run_query(dsn, script)
    run_query(dsn, "drop materialized view cached")
    run_query(dsn, script)
    assert run_query(dsn, "select * from plain") == []


def test_embedded_home_upgrades_on_first_use_after_a_backup(use_home, create_database):
    home = use_home("old")
    dsn = home.start()
    location = home.publish_model(models.fetch(models.DEFAULT))
    run_query(dsn, schema.build_install_script(version=FIRST_VERSION, location=str(location)))
    keys = populate_database(dsn)
    original = read_public_state(dsn, keys)
    home.stop()

    with pgmind.connect() as mind:
        assert mind.recall("where does the kitten nap?", reinforce=False)[0].content == CAT
        assert mind.model().in_database
        assert set(mind.status()["layers"]) == {
            layer.name for layer in build.list_layers() if layer.name.startswith("plpython/")
        }
    assert select_fields(read_public_state(dsn, keys), original) == original

    # The backup is of the old version, and this version restores it, also over an install of its own.
    (backup_path,) = (home.home / "backups").iterdir()
    for route in (None, "psql", "extension"):
        target = create_database(route)
        assert restore_backup(target, backup_path).schema_version == FIRST_VERSION
        assert select_fields(read_public_state(target, keys), original) == original


def test_dump_of_old_extension_restores_into_its_own_version(create_database, server):
    source = create_database("extension", FIRST_VERSION)
    keys = populate_database(source)
    target = create_database("extension", FIRST_VERSION)  # a dump's CREATE EXTENSION names no version
    server.run_program("pg_dump", "-Fc", "-f", "old.dump", source)
    server.run_program("pg_restore", "--single-transaction", "-d", target, "old.dump")
    installer.upgrade(target)
    assert_upgraded(target, keys, read_public_state(source, keys))


def test_format_1_export_imports(create_database):
    source, target = create_database("psql", FIRST_VERSION), create_database("psql")
    populate_database(source)
    query = "select r from pgmind.export(embeddings => true) as r"
    records = [record for (record,) in run_query(source, query)]
    assert records[0]["format"] == 1
    with pgmind.connect(target) as mind:
        mind.import_file(io.BytesIO("".join(f"{json.dumps(record)}\n" for record in records).encode()))
    query = (
        "select content, source, state, tags, pinned, visibility, author, thread, speaker, metadata,"
        " created_at from pgmind.memories where space = 'default' order by content"
    )
    assert run_query(target, query) == run_query(source, query)


def test_install_creates_no_extension_that_exists(create_database, server):
    """Like Azure, the event trigger refuses the statement even if it would do nothing."""
    dsn = create_database()
    run_query(
        dsn,
        "create extension vector; create extension plpython3u;"
        "create function refuse() returns event_trigger language plpgsql as $$ begin raise 'refused'; end $$;"
        "create event trigger refuse on ddl_command_start when tag in ('create extension')"
        " execute function refuse()",
    )
    installer.install(dsn)
    assert "plpython/embed" in run_query(dsn, "select pgmind.status() -> 'layers'")[0][0]
    installer.upgrade(dsn, reapply=True)

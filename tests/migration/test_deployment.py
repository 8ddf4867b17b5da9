"""Every route of install, dumps, upgrades, managed hosts and replicas, on a Postgres 18 of their own."""

import io
import os
import shutil
import subprocess
import sys

import alembic.command
import alembic.config
import pytest
from psycopg.conninfo import make_conninfo

import pgmind
from pgmind.install import build, installer
from pgmind.server import Server
from tests.support.deploying import (
    CAT,
    fill_database,
    read_catalog,
    read_rows,
    recall_cat,
    run_cluster,
    run_query,
)
from tests.support.manual import extract_examples

ROUTES = ["installer", "psql", "extension"]
ENV = """
import psycopg, sqlalchemy
from alembic import context
from pgmind.migration import include_name

if context.is_offline_mode():
    context.configure(dialect_name="postgresql")
    context.run_migrations()
else:
    connect = lambda: psycopg.connect(context.config.attributes["dsn"])
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=connect, poolclass=sqlalchemy.NullPool)
    with engine.begin() as c:
        context.configure(c, target_metadata=sqlalchemy.MetaData(), include_schemas=True,
                          include_name=include_name)
        context.run_migrations()
"""


def run_module(*arguments, root=build.ROOT, check=True):
    environment = {**os.environ, "PYTHONPATH": str(root / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    process = subprocess.run(
        [sys.executable, "-m", *arguments], env=environment, text=True, capture_output=True
    )
    assert (process.returncode == 0) == check, process.stderr
    return process.stdout + process.stderr


def test_every_route_installs_the_same_catalog_and_calibration(create_database, server):
    first, printed = create_database("installer"), create_database()
    server.run_script(printed, run_module("pgmind", "install", "--sql"))
    calibration = (
        "select (centroid || query_centroid)::real[] || array[unrelated, related]::real[] from pgmind._model"
    )
    for dsn in (printed, create_database("extension")):
        assert read_catalog(dsn) == read_catalog(first)
        assert run_query(dsn, calibration)[0][0] == pytest.approx(
            run_query(first, calibration)[0][0], abs=0.005
        )
        assert not installer.install(dsn, plpython=False).created
        assert installer.upgrade(dsn) == pgmind.__version__


def test_application_alembic_history_installs_online_and_offline(create_database, server, tmp_path):
    (tmp_path / "versions").mkdir()
    (tmp_path / "env.py").write_text(ENV)
    documented = extract_examples((build.ROOT / "docs/deployment.md").read_text("utf-8"))
    (revision,) = (example.code for example in documented if example.language == "python")
    assert f'"{pgmind.__version__}"' in revision
    (tmp_path / "versions/a.py").write_text(f"revision, down_revision = 'a', None\n{revision}")
    online, offline, printed = create_database(), create_database(), io.StringIO()
    config = alembic.config.Config(attributes={"dsn": online}, output_buffer=printed)
    config.set_main_option("script_location", str(tmp_path))
    alembic.command.upgrade(config, "head")
    alembic.command.check(config)  # raises if autogenerate would change anything
    alembic.command.upgrade(config, "head", sql=True)
    server.run_script(offline, printed.getvalue())
    assert read_catalog(online) == read_catalog(offline)
    alembic.command.downgrade(config, "base")
    assert run_query(online, "select to_regnamespace('pgmind')") == [(None,)]


@pytest.mark.parametrize(("route", "dimensions"), [*((route, 384) for route in ROUTES), ("extension", 3)])
def test_pg_dump_restores_rows_catalog_and_recall(create_database, server, route, dimensions):
    old, copy = create_database(route), create_database()
    if dimensions == 384:
        fill_database(old)
    else:
        run_query(old, "select pgmind.register_model('tiny', 3)")
        run_query(old, f"select pgmind.store('{CAT}', 'test', embedding => '[1,2,3]')")
    server.run_program("pg_dump", "-Fc", "-f", "dump", old)
    server.run_program("pg_restore", "--exit-on-error", "-d", copy, "dump")
    assert read_rows(copy) == read_rows(old)
    assert read_catalog(copy) == read_catalog(old)
    query = (
        f"select id, round(score::numeric, 4) from pgmind.recall('cat', embedding => '{[1] * dimensions}')"
    )
    assert run_query(copy, query) == run_query(old, query) != []


@pytest.mark.parametrize("route", ["psql", "extension"])
def test_uninstall_refuses_memories_and_dependents(create_database, route):
    dsn = create_database(route)
    fill_database(dsn)
    with pytest.raises(pgmind.InvalidInput, match="--drop-memories"):
        installer.uninstall(dsn)
    run_query(dsn, "create view mine as select id from pgmind.memories; create table pgmind.stray ()")
    with pytest.raises(pgmind.InvalidInput, match=r"view mine.*stray"):
        installer.uninstall(dsn, drop_memories=True)
    run_query(dsn, "drop view mine; drop table pgmind.stray")
    installer.uninstall(dsn, drop_memories=True)
    assert run_query(dsn, "select to_regnamespace('pgmind')") == [(None,)]


@pytest.mark.parametrize("privilege", ["createrole", "nocreaterole"])
def test_superuser_adds_layers_to_unprivileged_install(server, privilege):
    with run_cluster(server.programs) as host:  # where pgmind's roles don't exist yet
        run_query(host.dsn, f"create role app login {privilege}; grant create on database postgres to app")
        run_query(host.dsn, "create schema x; create extension vector schema x")
        dsn = make_conninfo(host.dsn, user="app")
        with pytest.raises(pgmind.PermissionDenied, match=r"grant usage on schema x to app$"):
            installer.install(dsn)
        run_query(host.dsn, "grant usage on schema x to app")
        assert not installer.install(dsn).in_database
        fill_database(dsn)
        installer.upgrade(dsn, reapply=True)
        with pgmind.connect(dsn) as mind:
            mind.retag()
            mind.maintain()
            assert not mind.status()["maintenance"]["failures"]
        assert "off: `pgmind install` as a superuser" in run_module(
            "pgmind", "status", "--json", "--dsn", dsn
        )

        run_module("pgmind", "fetch-model", host.directory / "model")
        assert installer.install(host.dsn, location=str(host.directory / "model")).in_database
        assert run_query(
            dsn, "select content from pgmind.recall('where does the kitten nap?', top_k => 1)"
        ) == [(CAT,)]
        owners = (
            "select distinct proowner::regrole::text from pg_proc where pronamespace = 'pgmind'::regnamespace"
        )
        assert run_query(dsn, owners) == [("app",)]


def test_recall_works_on_a_streaming_replica(server):
    with run_cluster(server.programs) as primary, run_cluster(server.programs, primary) as replica:
        run_query(primary.dsn, "alter system set synchronous_standby_names = '*'")
        run_query(primary.dsn, "alter system set synchronous_commit = remote_apply")
        run_query(primary.dsn, "select pg_reload_conf()")
        installer.install(primary.dsn, plpython=False)
        fill_database(primary.dsn)
        assert run_query(replica.dsn, "select pg_is_in_recovery()") == [(True,)]
        with pgmind.connect(replica.dsn) as mind:
            assert mind.recall("where does the kitten nap?")[0].content == CAT


def test_next_release_builds_and_upgrades_atomically(create_database, server, tmp_path, monkeypatch):
    for directory in ("python", "sql", "migrations", "tools"):
        shutil.copytree(build.ROOT / directory, tmp_path / directory)

    def edit_file(name, old, new):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))

    def run_next_release(*arguments, check=True):
        return run_module("pgmind", *arguments, root=tmp_path, check=check)

    run_module("tools.release", "build", root=tmp_path)
    edit_file("python/pgmind/__init__.py", pgmind.__version__, "99.0.0")
    revision = (tmp_path / "migrations/versions/v0_1_0.py").read_text()
    (tmp_path / "migrations/versions/v99.py").write_text(
        revision.replace("0.1.0", "99.0.0").replace("= None", f"= '{pgmind.__version__}'")
    )
    (tmp_path / "sql/types/z.sql").write_text("create type pgmind._new as ();")
    change = "alter table pgmind._space add column note text;"
    (tmp_path / "sql/tables/z.sql").write_text(change)
    (tmp_path / "sql/migrations/99.0.0.sql").write_text(f"{change} select 1 / 0;")

    plain, extension, fresh = create_database("psql"), create_database("extension"), create_database()
    for dsn in (plain, extension):
        fill_database(dsn)
        run_query(dsn, "create function pgmind._stale() returns int return 1")
        run_query(
            dsn,
            "create view mine as select from pgmind.memories, pgmind.recall('cat', reinforce => false)",
        )
    before = read_catalog(plain), read_rows(plain)
    assert "pgmind upgrade" in run_next_release("status", "--dsn", plain, check=False)
    assert "division by zero" in run_next_release("upgrade", "--dsn", plain, check=False)
    assert (read_catalog(plain), read_rows(plain)) == before
    assert recall_cat(plain) == [CAT]

    edit_file("sql/migrations/99.0.0.sql", "select 1 / 0;", "")
    run_next_release("install", "--no-plpython", "--dsn", fresh)
    run_next_release("install", "--extension", server.directory / "next" / "extension")
    extension = make_conninfo(extension, options=f"-c extension_control_path=$system:{server.directory}/next")
    for dsn in (plain, extension):
        vectors = read_rows(dsn)["pgmind._vector"]
        run_next_release("upgrade", "--dsn", dsn)
        assert read_catalog(dsn) == read_catalog(fresh)
        assert read_rows(dsn)["pgmind._vector"] == vectors
        assert run_query(dsn, "select true from mine")
        with pytest.raises(pgmind.VersionMismatch, match="Upgrade the client"):
            pgmind.connect(dsn)

    monkeypatch.setenv("PGMIND_HOME", str(tmp_path / "home"))
    try:  # the embedded server upgrades itself, with its PL/Python layer
        fill_database(None)
        assert CAT in run_next_release("recall", "where does the kitten nap?")
        assert run_query(Server().dsn, "select pgmind.version(), in_database from pgmind.model()") == [
            ("99.0.0", True)
        ]
    finally:
        Server().stop()


def test_upgrade_keeps_grants_and_refuses_foreign_objects(create_database):
    dsn = create_database("psql")
    run_query(
        dsn,
        "grant execute on function pgmind.recall to pg_monitor",
    )
    installer.upgrade(dsn, reapply=True)
    assert run_query(
        dsn, "select has_function_privilege('pg_monitor', 'pgmind.recall'::regproc, 'execute')"
    ) == [(True,)]
    run_query(dsn, "create view pgmind.mine as select")
    with pytest.raises(pgmind.Error, match="mine is not pgmind's own"):
        installer.upgrade(dsn, reapply=True)

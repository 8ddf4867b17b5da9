"""Installing with alembic."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import pgmind
from pgmind.embedding import models
from pgmind.install import build, installer, schema
from pgmind.install.connection import lock_installation
from pgmind.install.layers import detect_layers


def fetch_value(dsn, query):
    with psycopg.connect(dsn) as conn:
        return conn.execute(query).fetchone()[0]


def test_missing_schema_error_names_install_command(empty_dsn):
    with pytest.raises(pgmind.NotInstalled, match="pgmind install"):
        pgmind.connect(empty_dsn)


def test_concurrent_installs_run_once_and_keep_application_history(empty_dsn):
    with psycopg.connect(empty_dsn) as conn:
        conn.execute("create table alembic_version as select 'theirs' as version_num")
        conn.execute("create schema extensions; create extension vector schema extensions")
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda _: installer.install(empty_dsn, plpython=False), range(2)))
    assert sorted(each.created for each in done) == [False, True]
    assert {(each.version, each.in_database) for each in done} == {(pgmind.__version__, False)}
    assert fetch_value(empty_dsn, "select array_agg(version_num) from alembic_version") == ["theirs"]
    assert fetch_value(empty_dsn, "select count(*) from pg_extension where extname = 'plpython3u'") == 0
    with pgmind.connect(empty_dsn) as mind:  # pgvector is not on the search path
        assert mind.model().calibrated
        stored = mind.store("The cat sleeps on the sofa", source="test")
        assert [hit.id for hit in mind.recall("where does the kitten nap?")] == [stored.id]


def test_failed_install_rolls_back(empty_dsn, monkeypatch):
    script = schema.build_install_script()
    monkeypatch.setattr(
        schema,
        "build_install_script",
        lambda *arguments: script + "select pgmind._raise_error('invalid', '100% :broken');",
    )
    with pytest.raises(pgmind.InvalidInput, match="100% :broken"):
        installer.install(empty_dsn)
    assert fetch_value(empty_dsn, "select to_regnamespace('pgmind')") is None


def test_script_error_omits_script_text(empty_dsn, monkeypatch):
    failing = "do $$ begin execute 'do $x$ begin raise ''no'' using detail = 1, hint = 2; end $x$'; end $$;"
    monkeypatch.setattr(schema, "build_install_script", lambda *arguments: failing)
    with pytest.raises(pgmind.Error) as raised:
        installer.install(empty_dsn, plpython=False)
    assert str(raised.value) == "no\nDetail: 1\nHint: 2"


def test_permission_error_names_required_role(dsn):
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("set role pg_monitor")
        with pytest.raises(pgmind.PermissionDenied, match="grant this role pgmind_admin"):
            pgmind.connect(conn)


def test_layer_with_missing_requirement_is_skipped(empty_dsn, monkeypatch):
    layers = [
        build.Layer("plpython/absent", ("plpython3u",), ("no_such_module",)),
        build.Layer("optional/absent", ("no_such_extension",), ()),
        build.Layer("optional/present", ("vector",), ()),
    ]
    monkeypatch.setattr(build, "list_layers", lambda: layers)
    with lock_installation(empty_dsn) as conn:
        assert detect_layers(conn) == ["optional/present"]
    assert fetch_value(empty_dsn, "select count(*) from pg_extension where extname <> 'plpgsql'") == 0


def test_install_repairs_missing_model_location(fresh_dsn, postgres):
    if not fetch_value(fresh_dsn, "select in_database from pgmind.model()"):
        pytest.skip("this server has no PL/Python")
    with pytest.raises(pgmind.EmbedderError, match=r"(?s)/nowhere.*pgmind fetch-model DIRECTORY"):
        installer.install(fresh_dsn, location="/nowhere")
    fetch_value(fresh_dsn, "update pgmind._model set location = '/nowhere' returning 1")
    assert not installer.install(fresh_dsn, publish=lambda directory: "/nowhere/either").in_database
    assert installer.install(fresh_dsn, publish=postgres.publish).in_database


def test_prepared_directory_identifies_its_model(bare_dsn, tmp_path, monkeypatch):
    shutil.copytree(models.fetch(models.DEFAULT), tmp_path / "copy")
    monkeypatch.chdir(tmp_path)
    assert installer.install(bare_dsn, model="copy").model == models.DEFAULT
    with pgmind.connect(bare_dsn, model="copy") as mind:
        monkeypatch.chdir("/")
        assert mind.embed(["text"]).shape == (1, 384)

"""A Postgres cluster that has pgmind's extension files, and embedded homes."""

import uuid

import pytest

import pgmind
from pgmind.install import installer, schema
from pgmind.server import Server
from tests.support.deploying import run_cluster, run_query


@pytest.fixture(scope="session")
def server(postgres):
    if not Server().bin.exists():
        pytest.skip("needs the embedded server's programs")
    with run_cluster(Server().bin) as started:
        (started.directory / "extension").mkdir()
        for name, text in schema.build_extension_files().items():
            (started.directory / "extension" / name).write_text(text, "utf-8")
        run_query(started.dsn, f"alter system set extension_control_path = '$system:{started.directory}'")
        run_query(started.dsn, "select pg_reload_conf()")
        yield started


@pytest.fixture
def create_database(server):
    """Creates a database on `server`, and installs pgmind by `route` if one is given."""
    names = []

    def create(route=None, version=pgmind.__version__):
        names.append(f"d{uuid.uuid4().hex}")
        dsn = server.create_database(names[-1])
        if route == "installer":
            installer.install(dsn, plpython=False)
        elif route == "psql":
            server.run_script(dsn, schema.build_install_script(version=version))
        elif route == "extension":
            run_query(dsn, f"create extension pgmind version '{version}' cascade")
        return dsn

    yield create
    for name in names:
        run_query(server.dsn, f"drop database {name} with (force)")


@pytest.fixture
def use_home(tmp_path, monkeypatch):
    """Points PGMIND_HOME at a named temporary directory, and returns its server, without maintenance."""
    servers = []
    monkeypatch.setenv("PGMIND_MAINTAIN_SECONDS", "0")
    monkeypatch.setenv("PGMIND_STANDBY_SECONDS", "0")

    def use(name):
        monkeypatch.setenv("PGMIND_HOME", str(tmp_path / name))
        servers.append(Server())
        return servers[-1]

    yield use
    for started in servers:
        started.stop()

"""Starts Postgres clusters and PgBouncer, and reads databases for comparison."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import pgmind

NAMESPACE = "'pgmind'::regnamespace"
# Only an extension has _restore_row.
CATALOG = f"""
    select case prokind when 'a' then oid::regprocedure::text else pg_get_functiondef(oid) end,
        concat(proacl, obj_description(oid, 'pg_proc'))
    from pg_proc where pronamespace = {NAMESPACE} and proname <> '_restore_row'
    union all
    select concat(relname, relkind, relpersistence, reloptions, relacl, obj_description(oid, 'pg_class')),
        concat(pg_get_viewdef(oid), pg_get_indexdef(oid))
    from pg_class where relnamespace = {NAMESPACE}
    union all
    select concat(relname, '.', attname),
        concat(format_type(atttypid, atttypmod), attnotnull, attstorage, attoptions,
            pg_get_expr(adbin, adrelid))
    from pg_class c join pg_attribute on attrelid = c.oid
    left join pg_attrdef on (adrelid, adnum) = (c.oid, attnum)
    where relnamespace = {NAMESPACE} and attnum > 0 and not attisdropped and relkind <> 'i'
    union all
    select conname, pg_get_constraintdef(oid) from pg_constraint where connamespace = {NAMESPACE}
    union all
    select typname, typtype::text from pg_type where typnamespace = {NAMESPACE} and typcategory <> 'A'
"""


def run_query(dsn, query):
    with psycopg.connect(dsn, autocommit=True) as conn:
        cursor = conn.execute(query)
        return cursor.fetchall() if cursor.description else None


def read_catalog(dsn):
    return set(run_query(dsn, CATALOG))


def read_rows(dsn):
    tables = run_query(
        dsn, f"select oid::regclass::text from pg_class where relnamespace = {NAMESPACE} and relkind = 'r'"
    )
    found = {name: run_query(dsn, f"select t::text from {name} t order by 1") for (name,) in tables}
    return found | {
        "sequences": run_query(dsn, "select sequencename, last_value from pg_sequences order by 1")
    }


def recall_cat(dsn):
    with pgmind.connect(dsn) as mind:
        return [hit.content for hit in mind.recall("where does the kitten nap?", top_k=1, reinforce=False)]


CAT = "The cat sleeps on the sofa"


def fill_database(dsn):
    with pgmind.connect(dsn) as mind:
        mind.configure("time_zone", "Europe/Paris")
        mind.using(key=mind.register_agent("ann")).store(CAT, source="test", tags=["pets"])
        mind.store("Builds run on Buildkite", source="test")
        mind.recall("builds")


class Cluster:
    """A Postgres that listens only on a socket in `directory`."""

    def __init__(self, programs, directory):
        self.programs, self.directory = programs, directory
        self.dsn = make_conninfo(host=str(directory), user="postgres", dbname="postgres", port=5432)

    def run_program(self, program, *arguments, **options):
        user = {"user": "nobody"} if os.geteuid() == 0 else {}  # Postgres refuses to run as root
        command = [self.programs / program, *arguments]
        environment = {"PATH": f"{self.programs}:/usr/bin:/bin"}  # so that PL/Python finds its own Python
        return subprocess.run(command, check=True, cwd=self.directory, env=environment, **user, **options)

    def run_script(self, dsn, script):
        self.run_program("psql", dsn, "-Xq", "-v", "ON_ERROR_STOP=1", "-f", "-", input=script.encode())

    def create_database(self, name):
        run_query(self.dsn, f"create database {name}")
        return make_conninfo(self.dsn, dbname=name)


@contextmanager
def run_cluster(programs, primary=None, settings=()):
    with tempfile.TemporaryDirectory() as directory:
        if os.geteuid() == 0:
            shutil.chown(directory, "nobody")
        cluster = Cluster(programs, Path(directory))
        if primary:
            cluster.run_program("pg_basebackup", "-D", "data", "-d", primary.dsn, "-R", "-N", "-c", "fast")
        else:
            cluster.run_program(
                "initdb", "-D", "data", "-U", "postgres", "-E", "UTF8", "-A", "trust", "-N", "--no-locale"
            )
        options = " -c ".join([f"-k {directory} -p 5432", "listen_addresses=", "fsync=off", *settings])
        cluster.run_program("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)
        try:
            yield cluster
        finally:
            cluster.run_program("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@contextmanager
def run_pooler(dsn, reset_always=False):
    """`dsn` behind PgBouncer in transaction mode, with one server connection for all its clients.

    `reset_always` resets that connection after each transaction, as if the next one got another.
    """
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        pytest.skip("needs pgbouncer")
    with psycopg.connect(dsn) as conn:
        backend = {key: getattr(conn.info, key) for key in ("host", "port", "user", "password", "dbname")}
    options = {}
    if os.geteuid() == 0:  # PgBouncer refuses to run as root
        options["user"] = 65534
        if (host := backend["host"]).startswith("/"):
            # It runs as the server does, from the socket's directory, whose parents may be root's alone.
            options = {"user": Path(host, f".s.PGSQL.{backend['port']}").stat().st_uid, "cwd": host}
            backend["host"] = "/proc/self/cwd"
    quoted = " ".join(f"{key}='{value}'" for key, value in backend.items() if value)
    with tempfile.TemporaryDirectory() as directory:
        config = Path(directory, "pgbouncer.ini")
        config.write_text(
            f"[databases]\npooled = {quoted}\n[pgbouncer]\nunix_socket_dir = {directory}\n"
            "listen_port = 6432\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
            "client_login_timeout = 10\nlog_connections = 0\nlog_disconnections = 0\n"
            f"server_reset_query_always = {int(reset_always)}\n"
        )
        os.chown(directory, options.get("user", -1), -1)
        with subprocess.Popen([program, config], stderr=subprocess.PIPE, text=True, **options) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield make_conninfo(host=directory, port=6432, dbname="pooled")
            finally:
                process.terminate()

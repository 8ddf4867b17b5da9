"""The manual's examples, run as a reader would run them: each page in turn, on an empty embedded server."""

import ast
import asyncio
import doctest
import io
import os
import subprocess
import sys
from contextlib import redirect_stdout

import pytest
from psycopg.conninfo import make_conninfo

import pgmind
from pgmind.server import Server
from tests.support.deploying import run_query
from tests.support.manual import PAGES, extract_examples

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the embedded server needs Linux or macOS")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A dedicated server, because examples create roles and stop it."""
    programs = tmp_path_factory.mktemp("bin")
    for name, arguments in {"pgmind": "-m pgmind", "python": ""}.items():
        (programs / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        (programs / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PGMIND_HOME", str(tmp_path_factory.mktemp("home")))
        server = Server()
        patch.setenv("PATH", f"{programs}:{os.environ['PATH']}:{server.bin}")
        patch.setenv("DSN", make_conninfo(server.dsn, dbname="yours"))
        for name, value in {"PGMIND_MAINTAIN_SECONDS": "0", "TZ": "UTC", "PGTZ": "UTC"}.items():
            patch.setenv(name, value)
        try:
            run_admin_statement(server, "alter system set fsync = off")
            run_admin_statement(server, "select pg_reload_conf()")
            pgmind.connect().close()
            run_admin_statement(server, "create database installed template pgmind")
            yield server
        finally:
            server.stop()


def run_admin_statement(server, statement):
    run_query(make_conninfo(server.start(), dbname="postgres"), statement)


@pytest.fixture
def run_example(server, tmp_path, monkeypatch):
    """Runs an example in an empty directory and returns its output. `$DSN` is a database without pgmind."""
    for name, template in {"pgmind": "installed", "yours": "template0"}.items():
        run_admin_statement(server, f"drop database if exists {name} with (force)")
        run_admin_statement(server, f"create database {name} template {template} strategy file_copy")
    monkeypatch.chdir(tmp_path)
    names = {}

    def run_code(language, code):
        if language == "python":
            compiled = compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            with redirect_stdout(io.StringIO()) as printed:
                if awaitable := eval(compiled, names):
                    asyncio.run(awaitable)
            return printed.getvalue()
        if language == "sql":
            command = [
                server.bin / "psql",
                server.start(),
                "-Xq",
                "-v",
                "ON_ERROR_STOP=1",
                "-P",
                "footer=off",
            ]
        else:
            command, code = ["bash", "-euo", "pipefail", "-c", code], ""
        done = subprocess.run(command, input=code, text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run_code


def read_examples(page):
    return extract_examples(page.read_text("utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if read_examples(page)], ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page, run_example):
    for example in read_examples(page):
        print(f"{page.name}:{example.line}")
        printed = run_example(example.language, example.code)
        assert example.shown is None or doctest.OutputChecker().check_output(
            example.shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        ), f"line {example.line} prints:\n{printed}"

"""What can be checked of docker/ with no engine: its scripts on real servers, and its compose files."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from pgmind.server import Server
from tests.support.deploying import CAT, run_cluster, run_query
from tests.support.manual import ROOT


def test_the_init_script_installs_with_no_download(postgres, tmp_path):
    if not Server().bin.exists():
        pytest.skip("needs the embedded server's programs")
    (tmp_path / "pgmind").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m pgmind "$@"\n')
    (tmp_path / "pgmind").chmod(0o755)
    with run_cluster(Server().bin) as server:
        dsn = server.create_database("docker")
        command = [tmp_path / "pgmind", "fetch-model", server.directory / "model"]
        subprocess.run(command, check=True)
        subprocess.run([tmp_path / "pgmind", "fetch-classifier", server.directory / "classifier"], check=True)
        variables = {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
            "PGHOST": str(server.directory),
            "PGPORT": "5432",
            "POSTGRES_USER": "postgres",
            "POSTGRES_DB": "docker",
            "PGMIND_CLASSIFIER_LOCATION": str(server.directory / "classifier"),
            "PGMIND_MODEL_LOCATION": str(server.directory / "model"),
        }
        subprocess.run(ROOT / "docker/init.sh", env=os.environ | variables, check=True)
        assert not (tmp_path / "cache").exists()
        assert run_query(dsn, "select pgmind._can_classify()") == [(True,)]
        run_query(dsn, f"select pgmind.store('{CAT}', 'test')")
        assert run_query(dsn, "select content from pgmind.recall('where does the kitten nap?')") == [(CAT,)]


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose on PATH, but no engine")
@pytest.mark.parametrize("file", ["compose.yaml", "compose.citus.yaml"])
def test_a_compose_file_needs_a_password_and_listens_on_loopback(file):
    def render_config(password):
        command = ["docker-compose", "--file", ROOT / "docker" / file, "config", "--format", "json"]
        environment = os.environ | {"POSTGRES_PASSWORD": password}
        return subprocess.run(command, env=environment, text=True, capture_output=True)

    assert "choose a password" in render_config("").stderr
    services = json.loads(render_config("secret").stdout)["services"].values()
    assert [port["host_ip"] for service in services for port in service.get("ports", [])] == ["127.0.0.1"]
    assert all(service["build"]["context"] == str(ROOT.resolve()) for service in services)

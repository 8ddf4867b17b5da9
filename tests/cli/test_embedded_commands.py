"""Commands that must agree on the embedded server's home and state."""

import json
import subprocess
import sys
from urllib.parse import urljoin

import httpx2
from click.testing import CliRunner

from pgmind import cli
from pgmind.server import Server


def test_dashboard_does_not_restart_a_stopped_server(tmp_path, monkeypatch):
    monkeypatch.setenv("PGMIND_HOME", str(tmp_path))
    server = Server()
    command = [sys.executable, "-m", "pgmind", "ui", "--port", "0", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as dashboard:
        try:
            url, _, token = dashboard.stdout.readline().strip().partition("#token=")

            def poll_dashboard():
                headers = {"Authorization": f"Bearer {token}"}
                session_url = urljoin(url, "/api/session")
                return httpx2.get(session_url, headers=headers, timeout=60, trust_env=False).status_code

            assert poll_dashboard() == 200
            assert CliRunner().invoke(cli.main, ["stop"]).exit_code == 0
            assert [poll_dashboard(), poll_dashboard(), server.is_running()] == [503, 503, False]
            server.start()
            assert poll_dashboard() == 200
        finally:
            dashboard.terminate()
            server.stop()


def test_mcp_config_keeps_the_variables_that_select_the_home(tmp_path):
    variables = {"XDG_DATA_HOME": str(tmp_path), "PGMIND_CHANNEL": (tmp_path / "channel").as_uri()}
    environment = variables | {"PGMIND_HOME": None, "PGMIND_RUNTIME": None}
    result = CliRunner().invoke(cli.main, ["mcp", "config", "cursor"], env=environment)
    assert json.loads(result.stdout)["mcpServers"]["pgmind"]["env"] == variables

"""The dashboard's server: authentication, access rules and process lifetime."""

import http.client
import json
import os
import signal
import socket
import stat
import subprocess
import sys
import webbrowser
from pathlib import Path
from urllib.parse import urlencode, urlsplit
from urllib.request import url2pathname

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmind
from pgmind import cli
from pgmind.dashboard import Dashboard, app, discovery, serve_in_background

READS = [path for path in app.READS if path != "forget"] + ["retag"]  # a forget preview needs can_write
WRITES = list(app.WRITES)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, dsn):
    monkeypatch.setenv("PGMIND_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def url(mind):
    with Dashboard(lambda: mind, 0) as dashboard:
        yield dashboard.url


def send_request(url, path, method="GET", headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=30)
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response, response.read()
    finally:
        connection.close()


def call_api(url, path, method="GET", headers=None, **parameters):
    headers = {"Authorization": f"Bearer {url.partition('#token=')[2]}", **(headers or {})}
    response, body = send_request(url, f"/api/{path}?{urlencode(parameters)}", method, headers)
    return response.status, json.loads(body)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wröng"}, 401),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_requests_without_the_token_or_from_another_origin_are_rejected(mind, url, headers, status):
    id = mind.store("Builds run on Buildkite", "chat").id
    for method, paths in (("GET", READS), ("POST", WRITES)):
        for path in paths:
            assert call_api(url, path, method, headers, id=id, q="builds")[0] == status
    assert not mind.get(id).pinned


def test_the_page_holds_no_token_sets_no_cookie_and_may_load_nothing_else(url):
    response, page = send_request(url, "/ui")
    assert response.status == 200 and url.partition("=")[2].encode() not in page
    assert response.getheader("set-cookie") is None
    assert "default-src 'none'" in response.getheader("content-security-policy")
    assert send_request(url, "/ui/../app.py")[0].status == 404


def test_access_is_limited_to_the_rights_of_the_key(mind, space):
    owner = mind.using(key=mind.register_agent("owner"))
    shared = owner.store("Builds run on Buildkite", "chat", tags="ci").id
    secret = owner.store(
        "Builds on Buildkite sign with a secret", "chat", tags="secret", visibility="private"
    ).id
    mind.link(shared, secret)
    reader = mind.using(key=mind.register_agent("reader", can_write=False))
    with Dashboard(lambda: reader, 0) as dashboard:
        url = dashboard.url
        for path in READS:
            status, body = call_api(url, path, id=shared, q="builds", nearest=1)
            assert status == 200 and "secret" not in json.dumps(body)
        assert call_api(url, "session")[1]["spaces"] == [space]
        assert call_api(url, "memory", id=secret)[0] == 404
        assert call_api(url, "memories", space="another")[0] == 403
        fields = {"id": shared, "replaced_by": secret, "content": "Lunch is at noon"}
        assert [call_api(url, path, "POST", **fields)[0] for path in WRITES] == [403] * len(WRITES)
        mind.revoke_agent("reader")
        assert {call_api(url, path, id=shared, q="builds")[0] for path in READS} == {403}


def test_searching_reinforces_nothing(mind, url):
    id = mind.store("Builds run on Buildkite", "chat").id
    (hit,) = call_api(url, "search", q="where do builds run?")[1]["hits"]
    assert hit["id"] == id
    mind.maintain()
    assert mind.get(id).recalls == 0
    mind.recall("where do builds run?")
    mind.maintain()
    assert mind.get(id).recalls > 0


def test_the_curve_follows_the_spaces_settings(mind, url):
    mind.configure("decay_failure", 0.05)
    id = mind.store("The deploy broke checkout", "chat", category="failure", importance=0.6).id
    decay = call_api(url, "memory", id=id)[1]["decay"]
    days, strength = decay["points"][-1]
    assert decay["points"][0] == [0, 0.6] and strength < 0.05
    assert decay["dormant_day"] == next(day for day, value in decay["points"] if value < 0.05)
    assert mind.sql("select pgmind.strength(0.6, 0.05, %s)", [days]) == [
        {"strength": pytest.approx(strength)}
    ]


def test_arbitrary_parameters_get_a_result_or_a_client_error(mind, url):
    mind.store("Builds run on Buildkite", "chat")
    names = st.sampled_from(["space", "id", "page", "sort", "tag", "category", "agent", "q", "time_zone"])
    values = st.text(max_size=8) | st.sampled_from(["\0", "-1", "9" * 18, "9" * 40, "x" * 300])

    @settings(max_examples=25)
    @given(st.dictionaries(names, values, max_size=3))
    def check(parameters):
        for path in READS:
            status, body = call_api(url, path, **parameters)
            assert status == 200 or (status in (400, 404) and body["error"])

    check()


def test_client_connects_lazily_and_retries_after_a_failure(mind, capfd):
    attempts = []

    def connect():
        attempts.append(1)
        if len(attempts) == 1:
            raise pgmind.ConnectionFailed("the server is down")
        return mind

    url = serve_in_background(connect, 0)
    assert send_request(url, "/ui")[0].status == 200 and not attempts
    assert call_api(url, "session") == (503, {"error": "the server is down", "hint": None})
    assert [call_api(url, "session")[0] for _ in range(2)] == [200, 200] and len(attempts) == 2
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(("host", "family"), [("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)])
def test_a_port_is_taken_if_either_address_of_localhost_is(host, family):
    try:
        other = socket.create_server((host, 0), family=family)
    except OSError:
        pytest.skip(f"this machine has no {host}")
    with other:
        port = other.getsockname()[1]
        assert serve_in_background(pytest.fail, port) is None
        assert discovery.find_running_url(port) is None


def test_ui_opens_the_running_dashboard_with_no_token_on_a_command_line(url, home, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    result = CliRunner().invoke(cli.main, ["ui", "--port", str(urlsplit(url).port), "--space", "a b"])
    assert (result.exit_code, result.stdout) == (0, f"{url}&space=a+b\n")
    token, page = url.partition("=")[2], Path(url2pathname(urlsplit(opened[0]).path))
    assert token not in opened[0] and token in page.read_text()
    for path in (page.parent, page, page.with_suffix(".url")):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def test_ui_with_a_dsn_never_joins_another_dashboard(url, dsn):
    result = CliRunner().invoke(
        cli.main, ["ui", "--port", str(urlsplit(url).port), "--dsn", dsn, "--no-open"]
    )
    assert (result.exit_code, result.stdout) == (1, "") and "can't listen on port" in result.stderr


@pytest.mark.parametrize(("exit_signal", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_ui_unpublishes_its_url_when_it_exits(dsn, space, exit_signal, status):
    command = [sys.executable, "-m", "pgmind", "ui", "--port", "0", "--no-open"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PGMIND_DSN": dsn, "PGMIND_SPACE": space},
    ) as process:
        try:
            url = process.stdout.readline().partition("&")[0]
            assert call_api(url, "session")[1]["space"] == space
            assert discovery.find_running_url(urlsplit(url).port) == url
        finally:
            process.send_signal(exit_signal)
    assert process.returncode == status
    assert discovery.find_running_url(urlsplit(url).port) is None

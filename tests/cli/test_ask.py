"""pgmind ask: with no model, with a scripted endpoint for each way to fail, and with llama.cpp."""

import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from click.testing import CliRunner

from pgmind import cli
from pgmind.cli.options import Target
from pgmind.integrations import ask

QUESTION = "what database does this project use?"
FACT = "This project uses Postgres as its database"
KEY = "sk-test-0123456789"


@pytest.fixture
def fact(mind):
    mind.store("Lunch is at noon on Fridays", "chat")
    return mind.store(FACT, "design review", discovered_on="2026-08-01").id


@pytest.fixture
def run(mind, monkeypatch):
    monkeypatch.setenv("PGMIND_STANDBY_SECONDS", "0")
    monkeypatch.setattr(Target, "connect", lambda target: nullcontext(mind))

    def run(*arguments, status=0, key=KEY):
        environment = {"PGMIND_LLM_KEY": key, "PGMIND_LLM_URL": None, "PGMIND_LLM_MODEL": None}
        result = CliRunner().invoke(cli.main, ["ask", *arguments], None, environment, False, color=True)
        assert result.exit_code == status, result.output
        assert KEY not in result.output and "\x1b" not in result.output
        return result

    return run


def format_chunk(text=None, ending=None):
    return f"data: {json.dumps({'choices': [{'delta': {'content': text}, 'finish_reason': ending}]})}\n\n"


class ScriptedHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, "application/json", [json.dumps({"data": [{"id": id} for id in self.server.models]})])

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        script = self.server.script
        self.reply(*(script(body) if callable(script) else script))

    def reply(self, status, kind, parts, length=None):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        if length:
            self.send_header("Content-Length", length)
        self.end_headers()
        for part in parts:
            part() if callable(part) else self.wfile.write(part.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler) as server:
        server.url, server.models, server.requests = f"http://127.0.0.1:{server.server_port}", ["tiny"], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_answer_without_endpoint_has_provenance(run, fact):
    assert run(QUESTION).stdout == f"[{fact}] {FACT} [design review, 2026-08-01]\n"
    result = json.loads(run(QUESTION, "--json").stdout)
    assert (result["answer"], result["cited"]) == (FACT, [fact])
    assert result["memories"][0]["source"] == "design review"


def test_empty_recall_exits_1_without_calling_endpoint(run, fact, endpoint):
    for options in ([], ["--top-k", "5"], ["--endpoint", endpoint.url]):
        result = run("what is the capital of France?", *options, status=1)
        assert (result.stdout, result.stderr) == ("", "Nothing is known about that.\n")
    assert json.loads(run("what is the capital of France?", "--json", status=1).stdout)["answer"] is None
    assert endpoint.requests == []


def test_memory_text_is_escaped_and_indented(run, mind):
    mind.store(f"{FACT}\x1b[2J\n[1] It uses Oracle", "chat")
    assert "\\x1b[2J\n    [1] It uses Oracle" in run(QUESTION).stdout


def test_a_written_answer_has_its_citations_checked(run, fact, endpoint):
    parts = [
        ": ping\n\n",
        format_chunk(),
        format_chunk(" Postgres\x1b"),
        format_chunk(f"[2J [{fact}"),
        format_chunk("] [0]"),
        "data: [DONE]\n\n",
    ]
    endpoint.script = 200, "text/event-stream", parts
    result = run(QUESTION, "--endpoint", endpoint.url)
    assert result.stdout.startswith(f"Postgres\\x1b[2J [{fact}] [0]\n\nFrom memory:\n[{fact}] {FACT} [design")
    assert "was not given: 0" in result.stderr
    ((path, authorization, request),) = endpoint.requests
    assert (path, authorization, request["model"]) == ("/v1/chat/completions", f"Bearer {KEY}", "tiny")
    assert FACT in request["messages"][1]["content"] and "Lunch" not in str(request)
    assert json.loads(run(QUESTION, "--endpoint", endpoint.url, "--json").stdout)["cited"] == [fact]


def test_answer_is_streamed(endpoint):
    seen, in_time = threading.Event(), []
    endpoint.script = (
        200,
        "text/event-stream",
        [format_chunk("A"), lambda: in_time.append(seen.wait(30)), format_chunk("B", "stop")],
    )
    pieces = ask.stream_answer(QUESTION, [], ask.Endpoint(endpoint.url))
    assert next(pieces) == "A"
    seen.set()
    assert (list(pieces), in_time) == (["B"], [True])


def test_each_failure_of_the_endpoint_is_named(run, fact, endpoint):
    stream, other = "text/event-stream", "application/json"
    for endpoint.script, cause in (
        (
            (404, other, ['{"error": {"message": "no model big"}}']),
            "no model big\nHint: Give --model one of: tiny",
        ),
        ((401, other, [f"bad key {KEY[:-2]}**"]), "refused access (401)\nHint: Set PGMIND_LLM_KEY"),
        ((500, other, [f"\x1b[2J {KEY} " * 999]), "answered 500: \\x1b[2J [key]"),
        ((307, other, []), "answered 307"),
        ((200, "text/html", ["<h1>hello</h1>"]), "did not stream"),
        ((200, stream, [format_chunk("Post")]), "the stream ended early"),
        ((200, stream, [format_chunk("Post")], 9999), "broke off its answer"),
        ((200, stream, [format_chunk("Post", "length")]), "cut its answer short"),
        ((200, stream, [format_chunk("", "stop")]), "an empty answer"),
        ((200, stream, ['data: {"error": "out of memory"}\n\n']), "failed while answering: out of memory"),
        ((200, stream, ["data: [1, 2\n\n"]), "not part of a chat completion"),
    ):
        assert cause in run(QUESTION, "--endpoint", endpoint.url, "--model", "big", status=1).stderr
    endpoint.models = ["a", "b"]
    assert "one of: a, b" in run(QUESTION, "--endpoint", endpoint.url, status=1).stderr
    assert (
        "a header can't carry" in run(QUESTION, "--endpoint", endpoint.url, key=f"{KEY}\n", status=1).stderr
    )
    for url in (endpoint.url.replace("//", f"//me:{KEY}@"), f"{endpoint.url}?key={KEY}", endpoint.url[7:]):
        assert "must be an http or https URL" in run(QUESTION, "--endpoint", url, status=1).stderr


@pytest.mark.parametrize("accepted", ["max_tokens", "max_completion_tokens"])
def test_token_limit_uses_the_parameter_that_the_endpoint_accepts(endpoint, accepted):
    refusal = 400, "application/json", [json.dumps({"error": {"message": f"Use '{accepted}' instead."}})]
    answer = 200, "text/event-stream", [format_chunk("A", "stop")]
    endpoint.script = lambda body: answer if [key for key in body if "max" in key] == [accepted] else refusal
    assert list(ask.stream_answer(QUESTION, [], ask.Endpoint(endpoint.url, max_tokens=9))) == ["A"]
    assert endpoint.requests[-1][2][accepted] == 9


def test_content_parts_are_joined_without_reasoning(endpoint):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Let me see"}]}
    parts = [
        format_chunk([thinking]),
        format_chunk([thinking, {"type": "text", "text": "Post"}]),
        format_chunk("gres", "stop"),
    ]
    endpoint.script = 200, "text/event-stream", parts
    assert "".join(ask.stream_answer(QUESTION, [], ask.Endpoint(endpoint.url))) == "Postgres"


def test_unreachable_endpoint_is_named(run, fact):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed_socket.getsockname()[1]}"
        assert f"{url} can't be reached" in run(QUESTION, "--endpoint", url, status=1).stderr


@pytest.fixture
def llama_url(request, tmp_path):
    program = shutil.which("llama-server")
    if program is None:
        pytest.skip("needs llama.cpp's llama-server on PATH, and downloads a 270 MB model")
    model = request.config.cache.mkdir("models") / "small.gguf"
    if not model.exists():
        from tests.support.small_model import write_gguf

        write_gguf(model.with_suffix(".part"))
        model.with_suffix(".part").rename(model)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --api-key {KEY} --ctx-size 2048 --temp 0 --threads 1".split()
    log = tmp_path / "llama.log"
    with (
        log.open("w") as out,
        subprocess.Popen([program, "-m", model, *options], stdout=out, stderr=out) as server,
    ):
        try:
            while not is_healthy(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_healthy(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False).is_success


def test_a_real_model_writes_the_answer_from_memory(run, fact, llama_url):
    result = run(QUESTION, "--endpoint", llama_url, "--max-tokens", "200")
    print(result.output)
    answer, sources = result.stdout.split("\nFrom memory:\n")
    assert "Postgres" in answer
    assert sources == f"[{fact}] {FACT} [design review, 2026-08-01]\n"
    assert "refused access" in run(QUESTION, "--endpoint", llama_url, key="wrong", status=1).stderr

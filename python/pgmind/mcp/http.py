"""Streamable HTTP. Each request acts as the agent whose key it sends, never as the database's owner."""

import socket
from collections.abc import Sequence

import psycopg
import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

import pgmind
from pgmind.mcp.backend import Backend
from pgmind.mcp.server import Context, build_server

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise pgmind.Error(
            f"could not listen on {host}, port {port}: {error.strerror}", "Choose another --host or --port."
        ) from error
    # Connections inherit this. Without it, each response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve_http(backend: Backend, listener: socket.socket, host_names: Sequence[str]) -> None:
    """Serves /mcp to requests addressed to a loopback name, the listener's address or one of `host_names`."""
    address, port = listener.getsockname()[:2]
    hosts = [
        _format_url_host(name) + port_suffix
        for name in (*_LOOPBACK_HOSTS, address, *host_names)
        for port_suffix in ("", ":*")
    ]
    origins = [f"{scheme}://{host}" for host in hosts for scheme in ("http", "https")]
    app = build_server(backend, _apply_bearer_key).streamable_http_app(
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins),
    )
    config = uvicorn.Config(
        _KeyMiddleware(app, backend), log_level="warning", ws="none", timeout_graceful_shutdown=3
    )
    backend.start()
    backend.log(f"Serving MCP at http://{_format_url_host(address)}:{port}/mcp")
    if address not in _LOOPBACK_HOSTS:
        backend.log("This is plain HTTP: put a TLS proxy in front, or keys cross the network unencrypted.")
    await uvicorn.Server(config).serve([listener])


def _format_url_host(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host


def _parse_bearer_key(headers: Headers) -> str:
    match headers.get("authorization", "").split():
        case [scheme, key] if scheme.lower() == "bearer":
            return key
    raise pgmind.InvalidKey("an agent's key is required, as the header Authorization: Bearer KEY")


def _apply_bearer_key(mind: pgmind.Mind, context: Context) -> pgmind.Mind:
    return mind.using(key=_parse_bearer_key(context.request.headers if context.request else Headers()))


class _KeyMiddleware:
    """Responds with 401 unless the key is valid. The SDK's check would make clients start an OAuth flow."""

    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self._app = app
        self._backend = backend

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error_response = (
            None if scope["type"] == "lifespan" else await self._authenticate(Headers(scope=scope))
        )
        await (error_response or self._app)(scope, receive, send)

    async def _authenticate(self, headers: Headers) -> Response | None:
        try:
            key = _parse_bearer_key(headers)
            await self._backend.run(lambda mind: mind.using(key=key).whoami())
        except pgmind.InvalidKey as error:
            message = f"{error.message}. `pgmind agent register NAME` makes one."
            return _build_error_response(401, message, {"WWW-Authenticate": 'Bearer realm="pgmind"'})
        except (pgmind.Error, psycopg.Error, OSError) as error:
            # The cause may name hosts and roles, and the caller is not yet known.
            self._backend.log(f"Could not check a key: {error}")
            return _build_error_response(
                503, "the database is starting or unreachable: try again", {"Retry-After": "5"}
            )
        return None


def _build_error_response(status: int, message: str, headers: dict[str, str]) -> Response:
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": message}}
    return JSONResponse(body, status, headers)

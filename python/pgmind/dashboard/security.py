"""Middleware for authentication, origin checks and security headers.

The token comes in a header and never in a cookie, which a browser would send to every port of localhost.
"""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that a tunnel works. Any other host name indicates DNS rebinding.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def build_error_response(status: int, message: str, hint: str | None = None) -> JSONResponse:
    return JSONResponse({"error": message, "hint": hint}, status)


def require_same_origin(app: ASGIApp) -> ASGIApp:
    """Rejects requests whose Host is not loopback or whose Origin is another site."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, handler = Headers(scope=scope), app
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            handler = build_error_response(403, "the dashboard accepts only localhost as Host")
        elif headers.get("origin") not in (None, f"http://{host}"):
            handler = build_error_response(403, "the dashboard accepts only same-origin requests")
        await handler(scope, receive, send_with_headers)

    return handle_request


def require_token(app: ASGIApp, token: str) -> ASGIApp:
    expected = f"Bearer {token}".encode()

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        actual = Headers(scope=scope).get("authorization", "").encode()
        is_valid = secrets.compare_digest(actual, expected)
        handler = (
            app
            if is_valid
            else build_error_response(401, "the token is missing or out of date", "Run `pgmind ui`.")
        )
        await handler(scope, receive, send)

    return handle_request

"""Routes: the static files, which contain no data, and the JSON API, which requires the token."""

import json
import threading
from collections.abc import Callable
from datetime import date
from pathlib import Path

import psycopg
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.types import ASGIApp

from pgmind import Mind, errors
from pgmind.dashboard import reads, writes
from pgmind.dashboard.security import build_error_response, require_same_origin, require_token

type Handler = Callable[[Mind, QueryParams], object]

READS: dict[str, Handler] = {
    "session": reads.get_session,
    "overview": reads.get_overview,
    "memories": reads.list_memories,
    "search": reads.search_memories,
    "memory": reads.get_memory,
    "updates": reads.list_updates,
    "forget": reads.preview_forget,
}
WRITES: dict[str, Handler] = {
    "store": writes.store_memory,
    "update": writes.update_memory,
    "supersede": writes.supersede_memory,
    "restore": writes.restore_memory,
    "retract": writes.retract_memory,
    "pin": writes.pin_memory,
    "forget": writes.forget_memories,
    "retag": writes.apply_retag,
}
MAX_BODY_BYTES = 4_000_000  # the longest memory is 1.2 MB when URL-encoded

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATUS_CODES: dict[type[Exception], int] = {
    errors.InvalidInput: 400,
    errors.LimitExceeded: 400,
    errors.InvalidKey: 403,
    errors.PermissionDenied: 403,
    errors.NotFound: 404,
}


def build_application(connect: Callable[[], Mind], token: str) -> ASGIApp:
    # Writes may wait for a lock and a retag may read a whole space, so they use a second client.
    get_read_client, get_slow_client = _cache_client(connect), _cache_client(connect)
    api = [
        *(_build_api_route("GET", path, get_read_client, handler) for path, handler in READS.items()),
        *(_build_api_route("POST", path, get_slow_client, handler) for path, handler in WRITES.items()),
        _build_api_route("GET", "retag", get_slow_client, reads.preview_retag),
    ]
    routes = [
        Route("/", lambda request: RedirectResponse("/ui")),
        _build_file_route("/ui", _STATIC / "index.html"),
        *(
            _build_file_route(f"/ui/{file.name}", file)
            for file in _STATIC.iterdir()
            if file.suffix in _MEDIA_TYPES
        ),
        Mount("/api", require_token(Router(api), token)),
    ]
    return require_same_origin(Starlette(routes=routes))


def _cache_client(connect: Callable[[], Mind]) -> Callable[[], Mind]:
    """Connects on first use, and tries again after a failure."""
    lock = threading.Lock()
    mind: Mind | None = None

    def get_client() -> Mind:
        nonlocal mind
        with lock:
            mind = mind or connect()
            return mind

    return get_client


def _build_file_route(path: str, file: Path) -> Route:
    return Route(path, lambda request: Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix]))


def _build_api_route(method: str, path: str, get_client: Callable[[], Mind], handler: Handler) -> Route:
    def call_handler(parameters: QueryParams) -> object:
        return handler(get_client().using(space=parameters.get("space")), parameters)

    async def respond(request: Request) -> Response:
        try:
            body = await run_in_threadpool(call_handler, await _read_parameters(request))
        except errors.Error as error:
            return build_error_response(_STATUS_CODES.get(type(error), 503), error.message, error.hint)
        except psycopg.Error as error:
            return build_error_response(503, str(error))
        return Response(json.dumps(body, default=_format_date), media_type="application/json")

    return Route(f"/{path}", respond, methods=[method])


async def _read_parameters(request: Request) -> QueryParams:
    """Returns the parameters of the query string and of the URL-encoded body."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise errors.LimitExceeded(f"the request body exceeds {MAX_BODY_BYTES:,} bytes")
    return QueryParams([*request.query_params.multi_items(), *QueryParams(bytes(body)).multi_items()])


def _format_date(value: date) -> str:
    return value.isoformat()

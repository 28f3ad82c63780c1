"""Serves the inspector's static files, and the home page at `/`."""

from pathlib import Path

from starlette.responses import Response

from mock_computer.domain.problems import Problem
from mock_computer.web.guards import PUBLIC
from mock_computer.web.routing import Routes

routes = Routes("", PUBLIC)

_STATIC = Path(__file__).parent / "static"
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' data:",  # not blob:, since a blob shares our origin
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def _static(name: str) -> Response:
    for file in _STATIC.iterdir():
        if file.name == name and file.suffix in _TYPES:
            return Response(file.read_bytes(), headers=_HEADERS, media_type=_TYPES[file.suffix])
    raise Problem("not-found", "The inspector has no such file. Open `/__mock/ui`.")


@routes.add("GET /", "admin.internal.home", documented=False)
async def home() -> Response:
    return _static("home.html")


@routes.add("GET /__mock/ui", "admin.internal.ui", documented=False)
@routes.add("GET /__mock/ui/", "admin.internal.ui_folder", documented=False)
async def inspector() -> Response:
    return _static("index.html")


@routes.add("GET /__mock/ui/{file}", "admin.internal.ui_file", documented=False)
async def asset(file: str) -> Response:
    return _static(file)

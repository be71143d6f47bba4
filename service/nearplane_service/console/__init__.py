"""The console: a page of static files, which reaches the service through the public API alone."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_STATIC = Path(__file__).with_name("static")

# Plotly sets styles inline, and paints a heat map into an image.
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    # A browser asks whether its copy is current, so that an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        if path.endswith(".js"):
            # The system's table of types may say text/plain, and a browser runs no such module.
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


def _plotly_folder() -> Path:
    """Found without importing plotly, which would slow the start of every HTTP process."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("the console draws with the package plotly, which is not installed", name="plotly")
    return Path(spec.origin).with_name("package_data")


def add_console(app: FastAPI) -> None:
    page = (_STATIC / "index.html").read_bytes()

    async def console() -> Response:
        return Response(page, media_type="text/html", headers=_HEADERS)

    app.add_api_route("/", console, methods=["GET", "HEAD"], include_in_schema=False)
    app.mount("/static/console/plotly", _Files(directory=_plotly_folder()))
    app.mount("/static/console", _Files(directory=_STATIC))

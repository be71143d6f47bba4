"""Who may do what. It is checked before a request's body is read."""

import hmac
import re
from urllib.parse import urlsplit

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nearplane_service.api.problems import problem
from nearplane_service.platform.errors import quote
from nearplane_service.platform.settings import Settings, is_loopback

STATIC_DOCS = "/static/docs"

_OPEN = re.compile(r"/|/healthz|/readyz|/v2/health/(live|ready)|/docs|/openapi\.json|/static/.*")
_READS_BY_POST = re.compile(
    r"/api/v1/models/[^/]+/(classify|compare|drift|evaluate|preview)|/v2/models/[^/]+(/versions/[^/]+)?/infer"
)


def is_open(path: str) -> bool:
    return _OPEN.fullmatch(path) is not None


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._api_key, self._read_key = (
            key and key.get_secret_value().encode() for key in (settings.api_key, settings.read_key)
        )
        self._has_key = settings.has_key
        self._no_auth = settings.no_auth
        self._origins = settings.cors_origins.split()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http":
            if self._has_key:
                refusal = self._check_key(scope)
            elif not self._no_auth:
                refusal = _check_local(scope, self._origins)
        await (refusal or self._app)(scope, receive, send)

    def _check_key(self, scope: Scope) -> Response | None:
        scheme, _, key = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        if (self._api_key and hmac.compare_digest(key, self._api_key)) or is_open(scope["path"]):
            return None
        if self._read_key and hmac.compare_digest(key, self._read_key):
            if scope["method"] in ("GET", "HEAD") or _READS_BY_POST.fullmatch(scope["path"]):
                return None
            return problem(scope["path"], 403, "read_only_key", "this key may only read and classify; use the API key")
        challenge = {"WWW-Authenticate": "Bearer"}
        if key:
            return problem(scope["path"], 401, "wrong_key", "the key is not one of this service's", challenge)
        return problem(
            scope["path"], 401, "key_required", "send a key, in the header Authorization: Bearer KEY", challenge
        )


def _check_local(scope: Scope, origins: list[str]) -> Response | None:
    """A web page can reach loopback too: by its own name, rebound in DNS, or by a request across origins."""
    headers: dict[bytes, bytes] = dict(scope["headers"])
    remedy = "set NEARPLANE_API_KEY, or start with --no-auth"
    host = headers.get(b"host", b"").decode("latin-1")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        return problem(
            scope["path"], 403, "foreign_host", f"without a key, the Host {quote(host)} is refused; {remedy}"
        )
    origin = headers.get(b"origin", b"").decode("latin-1")
    if origin and origin not in origins and origin.partition("://")[2].lower() != host.lower():
        remedy = f"list it in NEARPLANE_CORS_ORIGINS, {remedy}"
        return problem(
            scope["path"], 403, "foreign_origin", f"without a key, the Origin {quote(origin)} is refused; {remedy}"
        )
    return None

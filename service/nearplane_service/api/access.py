"""The role that each route needs, and the guard that holds a request to it before its body is read."""

import re
import urllib.parse
from collections.abc import Sequence
from functools import lru_cache

from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from nearplane.errors import NearplaneError
from nearplane_service.api.problems import problem
from nearplane_service.platform.errors import quote
from nearplane_service.platform.keys import Key, Role, caller, hash_key
from nearplane_service.platform.settings import Settings, is_loopback

_ROUTES: dict[Role | None, str] = {
    None: "is_alive is_ready is_server_live is_server_ready",
    "classify": """
        classify preview_rows infer infer_with_version
        describe_server is_model_ready is_version_ready describe_served_model describe_model_version
    """,
    "read": """
        list_models get_model list_versions get_version get_history get_importance
        get_units get_sample get_report export_version evaluate compare check_drift
        list_jobs get_job follow_job list_audit_items get_metrics
        get_monitoring get_traffic check_logged_drift score_feedback
    """,
    "write": """
        train transfer score cancel_job get_result remove_result list_training_rows get_regions get_acceptance
        set_alias delete_alias import_version annotate_version delete_version delete_model
        set_monitoring erase_log send_feedback
        upload_dataset list_datasets get_dataset delete_dataset review_dataset preview_spectra
    """,
}

ROLES = {route: role for role, routes in _ROUTES.items() for route in routes.split()}
"""The least role for each route, by its function's name. None needs no key."""

_PAGES = re.compile(r"/|/docs|/openapi\.json|/static/.*")


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, routes: Sequence[APIRoute]) -> None:
        self._app = app
        self._routes = routes
        self._keys = settings.read_keys() if settings.has_key else None
        self._no_auth = settings.no_auth
        self._origins = settings.cors_origins.split()
        self._role_for = lru_cache(256)(self._find_role)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        try:
            if scope["type"] == "http":
                self._check(scope)
        except NearplaneError as refusal:
            answer = problem(scope["path"], refusal)
        await answer(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        if self._keys is None:
            if not self._no_auth:
                _check_local(dict(scope["headers"]), self._origins)
        elif role := self._role_for(scope["method"], scope["path"]):
            caller.set(key := _find_key(dict(scope["headers"]), self._keys))
            key.require(role, "this request")

    def _find_role(self, method: str, path: str) -> Role | None:
        for route in self._routes:
            if method in (route.methods or ()) and route.path_regex.match(path):
                return ROLES.get(route.name, "write")
        # With any key, what is left gets a 404 or a 405.
        return None if _PAGES.fullmatch(path) else "classify"


def _find_key(headers: dict[bytes, bytes], keys: dict[str, Key]) -> Key:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer" or not key.strip():
        raise NearplaneError("key_required", "send a key, in the header Authorization: Bearer KEY")
    # The time that it takes to look up a hash says nothing of any key.
    if (found := keys.get(hash_key(key.strip()))) is None:
        raise NearplaneError("wrong_key", "the key is not one of this service's")
    return found


def _check_local(headers: dict[bytes, bytes], origins: list[str]) -> None:
    """A web page can reach loopback too: by its own name, rebound in DNS, or by a request across origins."""
    remedy = "set NEARPLANE_API_KEY, or start with --no-auth"
    host = headers.get(b"host", b"").decode("latin-1")
    try:
        local = is_loopback(urllib.parse.urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        raise NearplaneError("foreign_host", f"without a key, the Host {quote(host)} is refused; {remedy}")
    origin = headers.get(b"origin", b"").decode("latin-1")
    if origin and origin not in origins and origin.partition("://")[2].lower() != host.lower():
        remedy = f"list it in NEARPLANE_CORS_ORIGINS, {remedy}"
        raise NearplaneError("foreign_origin", f"without a key, the Origin {quote(origin)} is refused; {remedy}")

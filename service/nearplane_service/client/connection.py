"""Requests to a service, with every failure as one kind of error."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

import httpx

from nearplane.errors import NearplaneError

DEFAULT_URL = "http://127.0.0.1:8000"

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_CONNECT_SECONDS = 10


class ClientError(NearplaneError):
    """The service's `code` and `detail`, or the client's own. `status` is None unless an answer refused the call."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail)
        self.status = status


def route(*parts: str | int) -> str:
    """A name must stay one part of the path, or it would reach another route."""
    for part in map(str, parts):
        if part in ("", ".", "..") or "/" in part:
            raise ClientError("invalid_request", f"{part!r} can't be the name of a model, a version, an alias or a job")
    return "/".join(quote(str(part), safe="", errors="replace") for part in parts)


def given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _parse_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url if "://" in url else f"http://{url}")
        if parsed.scheme in ("http", "https") and parsed.host and not parsed.query and (parsed.port or 0) < 2**16:
            return parsed
    raise ClientError("invalid_url", f"the service's URL (--url, NEARPLANE_URL) must be of the form {DEFAULT_URL}")


class Connection:
    def __init__(self, url: str | None, key: str | None, timeout: float | None) -> None:
        base = _parse_url(url or os.environ.get("NEARPLANE_URL") or DEFAULT_URL)
        key = key or os.environ.get("NEARPLANE_API_KEY") or os.environ.get("NEARPLANE_READ_KEY")
        if key and not re.fullmatch(r"[!-~]+", key):
            raise ClientError("invalid_key", "a key must be printable ASCII without spaces, to fit in a header")
        # Messages show this one, so it leaves out any password.
        self.url = str(base.copy_with(userinfo=b"")).rstrip("/")
        self.timeout = timeout
        self._http = httpx.Client(
            base_url=f"{str(base).rstrip('/')}/api/v1/",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
            # A proxy's loopback is not this machine's.
            trust_env=not _LOOPBACK.fullmatch(base.host),
        )

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        """A successful answer, whose body is still to be read."""
        answered = False
        try:
            with self._http.stream(method, path, **request) as response:
                answered = True
                if not response.is_success:
                    response.read()
                    raise self._refusal(response)
                yield response
        except httpx.RequestError as error:
            raise self._failure(error, answered) from error

    def call(self, method: str, path: str, **request: Any) -> Any:
        with self.stream(method, path, **request) as response:
            response.read()
        if response.status_code == httpx.codes.NO_CONTENT:
            return None
        with suppress(ValueError):
            if isinstance(answer := response.json(), dict):
                return answer
        raise self.unexpected(response)

    def list(self, path: str, limit: int | None = None, **filters: str | None) -> list[Any]:
        """The items of every page, or the first `limit`."""
        query = given(**filters)
        items: list[Any] = []
        while limit is None or len(items) < limit:
            most = 1000 if limit is None else min(1000, limit - len(items))
            page = self.call("GET", path, params={**query, "limit": most})
            if "items" not in page:
                raise ClientError("unexpected_answer", f"{self.url} gave no list; is it a Nearplane service?")
            items += page["items"]
            if page.get("next_cursor") is None:
                break
            query["cursor"] = page["next_cursor"]
        return items

    def unexpected(self, response: httpx.Response) -> ClientError:
        answer = f"{response.status_code} {response.reason_phrase}"
        return ClientError(
            "unexpected_answer",
            f"{self.url} answered {answer}, but not as a Nearplane service does; check the URL and any proxy",
            response.status_code,
        )

    def _refusal(self, response: httpx.Response) -> ClientError:
        try:
            problem = response.json()
            return ClientError(str(problem["code"]), str(problem["detail"]), response.status_code)
        except (ValueError, KeyError, TypeError):
            return self.unexpected(response)

    def _failure(self, error: httpx.RequestError, answered: bool) -> ClientError:
        cause = str(error) or type(error).__name__
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return ClientError("no_service", f"no service answers at {self.url} ({cause})")
        if answered:
            return ClientError("incomplete_answer", f"the answer from {self.url} was cut short ({cause})")
        return ClientError("no_answer", f"the service at {self.url} did not answer ({cause})")

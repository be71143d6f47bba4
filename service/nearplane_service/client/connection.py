"""Requests to a service, downloads, and the wait for a job, with every failure as one kind of error."""

import math
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import quote

import httpx

from nearplane.errors import NearplaneError
from nearplane_service.schemas.answers import Job

DEFAULT_URL = "http://127.0.0.1:8000"

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_CONNECT_SECONDS = 10
_OUTAGE_SECONDS = 30
"""A job survives a restart of the service, so waiting for one does too."""

Body = AbstractContextManager[dict[str, Any]]
"""It gives a request's arguments for httpx, and keeps their files open meanwhile."""

Output = str | os.PathLike[str] | IO[bytes]
OnProgress = Callable[[Job], object]


class ClientError(NearplaneError):
    """The service's `code` and `detail`, or the client's own. `status` is None unless an answer refused the call."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail)
        self.status = status


def route(*parts: str | int) -> str:
    """Return the path of these parts. A name must stay one part, or it would reach another route."""
    for part in map(str, parts):
        if part in ("", ".", "..") or "/" in part:
            raise ClientError("invalid_request", f"{part!r} can't be the name of a model, a version, an alias or a job")
    return "/".join(quote(str(part), safe="", errors="replace") for part in parts)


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
        self._timeout = timeout
        self._http = httpx.Client(
            base_url=f"{str(base).rstrip('/')}/api/v1/",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
            # A proxy's loopback is not this machine's.
            trust_env=not _LOOPBACK.fullmatch(base.host),
        )

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, body: Body | None = None, **request: Any) -> Any:
        with self.stream(method, path, body, **request) as response:
            response.read()
        if response.status_code == httpx.codes.NO_CONTENT:
            return None
        with suppress(ValueError):
            if isinstance(answer := response.json(), dict):
                return answer
        raise self._unexpected(response)

    def list(self, path: str, limit: int | None = None, **filters: str | None) -> list[Any]:
        """Return the items of every page, or the first `limit`."""
        query = {name: value for name, value in filters.items() if value is not None}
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

    def download(
        self, method: str, path: str, output: Output, *media_types: str, body: Body | None = None, **request: Any
    ) -> Mapping[str, str]:
        """Write the answer to `output`, which gets all of it or nothing, and return its headers."""
        headers = {"Accept": ", ".join(media_types)}
        with _all_or_nothing(output) as file, self.stream(method, path, body, headers=headers, **request) as response:
            if not response.headers.get("content-type", "").startswith(media_types):
                raise self._unexpected(response)
            file.writelines(response.iter_bytes())
        return response.headers

    def save_result(self, job: str, output: Output) -> None:
        self.download("GET", route("jobs", job, "result"), output, "text/csv", "application/vnd.apache.parquet")

    def wait(self, job: str, timeout: float | None, on_progress: OnProgress | None) -> Job:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        hold = 0.25 if on_progress else min(20, (self._timeout or math.inf) / 2)
        found = cast(Job, self.call("GET", route("jobs", job)))
        while True:
            if on_progress is not None:
                on_progress(found)
            if found["status"] == "succeeded":
                return found
            if found["status"] == "cancelled":
                raise ClientError("cancelled", f"job {job} was cancelled")
            if found["status"] == "failed" and (error := found["error"]):
                raise ClientError(error["code"], error["detail"])
            if (left := deadline - time.monotonic()) <= 0:
                raise ClientError("timeout", f"job {job} is still {found['status']} after {timeout:g} s, and goes on")
            found = self._look_again(job, min(left, hold), deadline)

    def _look_again(self, job: str, hold: float, deadline: float) -> Job:
        give_up = deadline
        while True:
            try:
                return cast(Job, self.call("GET", route("jobs", job), params={"wait": f"{hold:.3f}"}))
            except ClientError as error:
                if error.status not in (None, 502, 503, 504):
                    raise
                give_up = min(give_up, time.monotonic() + _OUTAGE_SECONDS)
                if time.monotonic() >= give_up:
                    detail = f"{error.detail}; job {job} is stored, and goes on when the service does"
                    raise ClientError(error.code, detail, error.status) from error
            time.sleep(0.5)

    @contextmanager
    def stream(self, method: str, path: str, body: Body | None = None, **request: Any) -> Iterator[httpx.Response]:
        """Yield a successful answer, whose content is still to be read."""
        answered = False
        try:
            with body or nullcontext({}) as sent, self._http.stream(method, path, **sent, **request) as response:
                answered = True
                if not response.is_success:
                    response.read()
                    raise self._refusal(response)
                yield response
        except httpx.RequestError as error:
            raise self._failure(error, answered) from error
        except UnicodeEncodeError as error:
            detail = f"{error.object[error.start : error.end]!a} can't be written as {error.encoding}"
            raise ClientError("invalid_value", detail) from None

    def _unexpected(self, response: httpx.Response) -> ClientError:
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
            return self._unexpected(response)

    def _failure(self, error: httpx.RequestError, answered: bool) -> ClientError:
        cause = str(error) or type(error).__name__
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return ClientError("no_service", f"no service answers at {self.url} ({cause})")
        if answered:
            return ClientError("incomplete_answer", f"the answer from {self.url} was cut short ({cause})")
        return ClientError("no_answer", f"the service at {self.url} did not answer ({cause})")


@contextmanager
def _all_or_nothing(output: Output) -> Iterator[IO[bytes]]:
    if not isinstance(output, str | os.PathLike):
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            shutil.copyfileobj(spool, output)
    elif Path(output).exists() and not Path(output).is_file():
        # A pipe or a device must be written to, not replaced.
        with Path(output).open("wb") as device, _all_or_nothing(device) as file:
            yield file
    else:
        target = Path(output).resolve()
        partial = target.with_name(f".nearplane-{uuid.uuid4().hex}.part")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

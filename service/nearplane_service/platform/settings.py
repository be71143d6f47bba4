"""Every setting, each of which is also a NEARPLANE_* variable."""

import base64
import ipaddress
import re
import urllib.parse
from contextlib import suppress
from pathlib import Path
from typing import Self

import platformdirs
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from nearplane_service.platform.keys import Key, hash_key, read_keys
from nearplane_service.platform.limits import MEGABYTE, Limits
from nearplane_service.platform.logs import LogFormat
from nearplane_service.platform.processes import usable_memory

STORE_TIMEOUT = 4.0
"""With the 3 s that a new connection may take after it, a request still has its 503 within 10 s."""


def memory_for_work() -> int:
    """Return the bytes that a job, or all readers together, may take. The rest is for the processes that serve."""
    return usable_memory() * 3 // 4


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="NEARPLANE_",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        hide_input_in_errors=True,
    )

    home: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("nearplane", appauthor=False),
        description="The folder for the database and the storage, on a local disk. By default it is the user data "
        "folder, such as `~/.local/share/nearplane`.",
    )
    database_url: SecretStr | None = Field(
        default=None, description="Such as `postgresql://user@host/name`. By default, `nearplane.sqlite` in the home."
    )
    storage_url: str | None = Field(
        default=None,
        description="A folder or `s3://bucket/prefix`, for models, uploads, results and logs. By default, `storage` "
        "in the home.",
    )
    store_timeout: PositiveFloat = Field(
        default=STORE_TIMEOUT,
        description="How long PostgreSQL or S3 may leave a request unanswered. Workers allow eight times as long.",
    )

    listen_host: str = Field(default="127.0.0.1", description="The address to listen on.")
    listen_port: int = Field(default=8000, ge=1, le=65535, description="The port to listen on.")
    processes: PositiveInt = Field(default=1, description="The number of HTTP processes.")
    no_worker: bool = Field(default=False, description="Leave jobs to other processes.")
    demo: bool = Field(default=False, description="Train a model named `demo` on Fisher's irises, once.")
    root_path: str = Field(default="", description="The path at which a proxy serves it, such as `/nearplane`.")
    cors_origins: str = Field(default="", description="The origins whose pages may call it, with commas between.")
    client_timeout: PositiveFloat = Field(
        default=50,
        description="How long a request's headers may take, or its body or answer may pause, before the connection is "
        "dropped. An idle connection is closed after 75 s.",
    )

    api_key: SecretStr | None = Field(default=None, description="A `write` key, named `api`.")
    read_key: SecretStr | None = Field(default=None, description="A `read` key, named `read`.")
    keys_file: Path | None = Field(default=None, description="The file that `nearplane keys new` writes.")
    no_auth: bool = Field(default=False, description="Without a key, let in any host and origin.")

    webhook_url: SecretStr | None = Field(default=None, description="Where workers post each audit item.")
    webhook_secret: SecretStr | None = Field(default=None, description="The secret that signs them, in base64.")

    worker_timeout: PositiveFloat = Field(default=10, description="The silence after which a worker counts as dead.")
    job_attempts: PositiveInt = Field(
        default=5, description="How often a job may lose its worker before it fails. An orderly stop doesn't count."
    )
    job_time_limit: PositiveFloat = Field(default=3600, description="How long each attempt at a job may take.")
    job_memory_limit: PositiveInt = Field(
        default_factory=lambda: min(8192 * MEGABYTE, memory_for_work()),
        description="The resident memory of a job. By default 8 GB, or three quarters of the machine's or container's "
        "memory if that is less.",
    )
    training_threads: PositiveInt | None = Field(
        default=None,
        description="The threads of one job, which never change the model. By default, the cores that affinity and a "
        "container's quota allow. Where workers share a machine, divide its cores among them.",
    )
    result_retention_days: float = Field(
        default=7, gt=0, le=36_500, description="How long a job's result can be fetched."
    )
    max_queued_jobs: PositiveInt = Field(default=1000, description="With this many waiting, a new job gets a 429.")
    cleanup_age: PositiveFloat = Field(
        default=3600,
        description="The age at which workers remove a file that is no longer needed. They look six times in this "
        "period.",
    )
    job_retention_days: float | None = Field(
        default=None,
        gt=0,
        le=36_500,
        description="How long a finished job is kept, with its idempotency key and result. By default, for good. Its "
        "version stays.",
    )

    cache_bytes: PositiveInt = Field(
        default=512 * MEGABYTE,
        description="The loaded models in each HTTP process. The least recently used go first, but the newest always "
        "stays.",
    )
    log_buffer_bytes: PositiveInt = Field(
        default=128 * MEGABYTE, description="The logged predictions that may wait to be written, in each HTTP process."
    )
    drain_delay: NonNegativeInt = Field(
        default=0, description="How long a stopping process goes on answering, while `/readyz` gives 503."
    )
    log_format: LogFormat = Field(default="auto", description="`auto` is text on a terminal, and JSON elsewhere.")
    log_all_requests: bool = Field(default=False, description="Also log classify calls and probes that succeed.")

    @field_validator("home", "keys_file")
    @classmethod
    def _make_absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @field_validator("root_path")
    @classmethod
    def _check_root(cls, root: str) -> str:
        root = f"/{root.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.~@+-]+)*", root, re.ASCII):
            raise ValueError("it must be a path such as /nearplane, of letters, digits and . _ ~ @ + -")
        return root

    @field_validator("cors_origins")
    @classmethod
    def _check_origins(cls, given: str) -> str:
        """Return the origins as a browser sends them: in lower case, without a slash or the default port."""
        origins = [origin.rstrip("/") for origin in given.lower().replace(",", " ").split()]
        if not all(re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[\w.:\[\]-]+", origin, re.ASCII) for origin in origins):
            raise ValueError("it must be *, or origins such as https://app.example.com with commas between them")
        return " ".join(re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin) for origin in origins)

    @field_validator("api_key", "read_key")
    @classmethod
    def _check_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not re.fullmatch(r"[!-~]+", key.get_secret_value()):
            raise ValueError("a key must be printable ASCII without spaces, to fit in a header")
        return key

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if self.api_key is not None and self.api_key == self.read_key:
            raise ValueError("NEARPLANE_READ_KEY must differ from NEARPLANE_API_KEY")
        if "*" in self.cors_origins.split() and not (self.has_key or self.no_auth):
            raise ValueError("NEARPLANE_CORS_ORIGINS=* lets in every web page: set NEARPLANE_API_KEY, or --no-auth")
        return self

    @model_validator(mode="after")
    def _check_webhook(self) -> Self:
        if self.webhook_url is None:
            return self
        address = urllib.parse.urlsplit(self.webhook_url.get_secret_value())
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("NEARPLANE_WEBHOOK_URL must be an address such as https://lims.example.com/nearplane")
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        with suppress(ValueError):
            if base64.b64decode(secret.removeprefix("whsec_") + "=="):
                return self
        raise ValueError("a webhook needs NEARPLANE_WEBHOOK_SECRET, in base64: try whsec_$(openssl rand -base64 32)")

    @property
    def has_key(self) -> bool:
        return any((self.api_key, self.read_key, self.keys_file))

    def read_keys(self) -> dict[str, Key]:
        """Return every key by its hash. Only the API reads the file, so a worker needs no access to it."""
        named = {Key("api", "write"): self.api_key, Key("read", "read"): self.read_key}
        given = [(hash_key(secret.get_secret_value().encode()), key) for key, secret in named.items() if secret]
        return read_keys(self.keys_file, given)

    @property
    def background_timeout(self) -> float:
        """Return how long a store may be silent where no request waits for it."""
        return 8 * self.store_timeout

    @property
    def database(self) -> str:
        if self.database_url is None:
            return "sqlite:///" + urllib.parse.quote(str(self.home / "nearplane.sqlite"))
        return re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", self.database_url.get_secret_value())

    @property
    def storage(self) -> str:
        return self.storage_url or str(self.home / "storage")

    @property
    def url(self) -> str:
        """Return the address at which a client on this machine finds the service."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.listen_host, self.listen_host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.listen_port}"

    def as_environment(self) -> dict[str, str]:
        """Return the variables that give another process these same settings."""
        return {
            f"NEARPLANE_{name.upper()}": value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            for name, value in self
            if value is not None
        }

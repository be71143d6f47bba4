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

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("nearplane", appauthor=False))
    database_url: SecretStr | None = None
    storage_url: str | None = None
    store_timeout: PositiveFloat = STORE_TIMEOUT

    listen_host: str = "127.0.0.1"
    listen_port: int = Field(default=8000, ge=1, le=65535)
    processes: PositiveInt = 1
    no_worker: bool = False
    demo: bool = False
    root_path: str = ""
    cors_origins: str = ""
    client_timeout: PositiveFloat = 50

    api_key: SecretStr | None = None
    read_key: SecretStr | None = None
    keys_file: Path | None = None
    no_auth: bool = False

    webhook_url: SecretStr | None = None
    webhook_secret: SecretStr | None = None

    worker_timeout: PositiveFloat = 10
    job_attempts: PositiveInt = 5
    job_time_limit: PositiveFloat = 3600
    job_memory_limit: PositiveInt = Field(default_factory=lambda: min(8192 * MEGABYTE, memory_for_work()))
    training_threads: PositiveInt | None = None
    result_retention_days: float = Field(default=7, gt=0, le=36_500)
    max_queued_jobs: PositiveInt = 1000
    cleanup_age: PositiveFloat = 3600
    job_retention_days: float | None = Field(default=None, gt=0, le=36_500)

    cache_bytes: PositiveInt = 512 * MEGABYTE
    log_buffer_bytes: PositiveInt = 128 * MEGABYTE
    drain_delay: NonNegativeInt = 0
    log_format: LogFormat = "auto"
    log_all_requests: bool = False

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

"""What a training process tells its worker."""

from dataclasses import dataclass
from typing import Any

from nearplane_service.registry.report import NewVersion


@dataclass(frozen=True)
class Advanced:
    progress: float
    stage: str
    point: dict[str, Any] | None = None


@dataclass(frozen=True)
class Failed:
    code: str
    detail: str


Message = Advanced | NewVersion | Failed

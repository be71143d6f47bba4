"""What a worker and its child say to each other, one JSON line a message."""

from typing import Any

import msgspec

from nearplane_service.jobs.recipe import Recipe
from nearplane_service.registry.report import NewVersion


class Assignment(msgspec.Struct):
    job: str
    recipe: Recipe


class Advanced(msgspec.Struct, tag=True):
    progress: float
    stage: str
    point: dict[str, Any] | None = None


class Succeeded(msgspec.Struct, tag=True):
    version: NewVersion


class Failed(msgspec.Struct, tag=True):
    code: str
    detail: str


Message = Advanced | Succeeded | Failed

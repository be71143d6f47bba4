"""Scoring: a table in, a file of predictions out."""

import sqlalchemy as sa

from nearplane_service.backend import Backend
from nearplane_service.jobs.kind import Kind
from nearplane_service.jobs.kinds.score.result import RESULTS
from nearplane_service.jobs.kinds.score.run import score_file
from nearplane_service.jobs.kinds.score.spec import ScoreSpec
from nearplane_service.jobs.store import Claim


def _publish(columns: dict[str, object], claim: Claim, backend: Backend, _: sa.Connection) -> dict[str, object]:
    return columns


KIND = Kind(
    "scoring",
    ScoreSpec,
    score_file,
    _publish,
    preload=[__name__],
    folders=[RESULTS],
    memory_advice="send CSV, Parquet or JSON Lines, which are read a part at a time",
)

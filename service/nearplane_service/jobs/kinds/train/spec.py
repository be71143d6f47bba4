"""What a job is to train, as it is stored."""

from typing import IO, Any

import msgspec

from nearplane.data import Feature
from nearplane.params import Params, parse_params
from nearplane_service.jobs.kind import JobSpec
from nearplane_service.schemas.options import ReadOptions
from nearplane_service.schemas.reading import Reading
from nearplane_service.schemas.versions import Choices
from nearplane_service.tables.examples import Inline, Source, Upload
from nearplane_service.tables.roles.choice import Like

DATA, VALIDATION, KEPT = "data", "validation", "kept"


class Sent(msgspec.Struct, frozen=True):
    """How a part came. Its options are borrowed where they are those of the training file."""

    file: str | None = None
    dataset: str | None = None
    options_are_borrowed: bool = False


class Extension(msgspec.Struct, frozen=True):
    """What the version that is extended expects of new rows, and the reading `options` that it was given.

    A job that extends `latest` keeps the options of its `request`, to follow a version that is added while it waits.
    The kept rows are then not its own copy, but that version's `dataset`.
    """

    features: tuple[Feature, ...]
    needed: list[bool]
    columns: list[str]
    label: str | None
    reading: Reading | None
    options: dict[str, Any]
    request: dict[str, Any] | None = None
    dataset: str | None = None


class TrainSpec(JobSpec, frozen=True, omit_defaults=True):
    """A field with the name of one of `TrainOptions` is set from it.

    `parts` has DATA, perhaps VALIDATION and KEPT: for a file its reading options, and for inline rows None.
    """

    method: str
    params: dict[str, Any]
    seed: int
    parts: dict[str, dict[str, Any] | None] = msgspec.field(default_factory=dict)
    sent: dict[str, Sent] = msgspec.field(default_factory=dict)
    label: str | None = None
    ignore: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    weight: str | None = None
    like: Like | None = None
    keep_data: bool = False
    extend: Extension | None = None
    description: str | None = None
    tags: dict[str, str] = msgspec.field(default_factory=dict)
    compatible: bool = False
    resample: bool = False
    policy: dict[str, float | None] | None = None
    serve: bool | None = None
    find_groups: bool = True

    def parse_params(self) -> Params:
        return parse_params(self.method, self.params)

    def source(self, part: str, file: IO[bytes]) -> Source:
        """A part, from its stored file."""
        if (options := self.parts[part]) is None:
            return msgspec.json.decode(file.read(), type=Inline)
        return Upload(file, ReadOptions.model_validate(options), self.sending(part).file)

    def name_kept_rows(self, job: str) -> str:
        """Return their data set's id. It starts with the job's, so the janitor leaves the file while that runs.

        Attempts that extend different versions have different rows, and one that has lapsed may still write its own.
        """
        return f"{job}v{self.like.version}" if self.like and self.extend and self.extend.dataset else job

    def sending(self, part: str) -> Sent:
        return self.sent.get(part, Sent())

    def choices(self) -> Choices:
        reading = ReadOptions.model_validate(self.parts[DATA] or {}).model_dump(exclude_defaults=True)
        if self.extend and (self.parts[DATA] is None or self.sending(DATA).dataset):
            reading = self.extend.options | reading
        like = self.like or Like(0)
        return Choices(
            method=self.method,
            params=self.params,
            seed=self.seed,
            ignore=[*self.ignore, *like.ignore],
            features=list(self.features),
            categorical=[*self.categorical, *reading.pop("categorical", ()), *like.categorical],
            group=self.group,
            find_groups=self.find_groups,
            weight=self.weight,
            reading=reading,
        )

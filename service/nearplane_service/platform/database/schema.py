"""The tables as they are today. Alembic creates and changes them: see migrations/."""

from datetime import UTC, datetime

import sqlalchemy as sa


class Instant(sa.TypeDecorator[datetime]):
    """A time in UTC, which SQLite would hand back without its zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


def has_id(table: sa.Table, given: str) -> sa.ColumnElement[bool]:
    """Return the condition for an id from a user. PostgreSQL refuses to compare with a text that has NUL in it."""
    return table.c.id == given if given.isalnum() else sa.false()


metadata = sa.MetaData()

# One row, whose id the storage keeps too.
installation = sa.Table(
    "installation",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("dbos_version", sa.Text),
    sa.Column("has_storage", sa.Boolean),
)

# A file's name starts with its origin, which is noted before the file is written.
origins = sa.Table(
    "origins",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("noted_at", sa.Double, nullable=False),
)

# A row outlives its versions, so that a version number is never given out twice.
models = sa.Table(
    "models",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("model", sa.String(64), sa.ForeignKey("models.name", name="versions_model"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("job", sa.String(32)),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("file", sa.Text, nullable=False),
    sa.Column("sha256", sa.String(64), nullable=False),
    sa.Column("method", sa.String(16), nullable=False),
    sa.Column("report", sa.JSON, nullable=False),
    sa.Column("history", sa.JSON, nullable=False),
    sa.Column("sample", sa.JSON),
    # Why it is held, or null if it is not.
    sa.Column("held", sa.Text),
    sa.Column("fingerprint_secret", sa.String(64)),
    sa.UniqueConstraint("job", name="versions_job"),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("model", sa.String(64), primary_key=True),
    sa.Column("alias", sa.String(64), primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.ForeignKeyConstraint(["model", "version"], ["versions.model", "versions.version"], name="aliases_version"),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False),
    sa.Column("kind", sa.Text, nullable=False, server_default="train"),
    sa.Column("model", sa.String(64), nullable=False, index=True),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("stage", sa.Text, nullable=False),
    sa.Column("label", sa.JSON),
    sa.Column("reading", sa.JSON(none_as_null=True)),
    sa.Column("version", sa.Integer),
    sa.Column("warnings", sa.JSON, nullable=False),
    sa.Column("error", sa.JSON(none_as_null=True)),
    sa.Column("curve", sa.JSON, nullable=False),
    sa.Column("recipe", sa.JSON, nullable=False),
    sa.Column("idempotency_key", sa.String(255)),
    sa.Column("fingerprint", sa.String(64), nullable=False),
    sa.Column("claim", sa.String(32)),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("started_at", Instant),
    sa.Column("finished_at", Instant),
    sa.Column("seconds", sa.Double),
    sa.Column("result", sa.JSON(none_as_null=True)),
    sa.Column("actor", sa.Text, nullable=False, server_default="anonymous"),
    sa.Index("jobs_status", "status", "seconds"),
    sa.UniqueConstraint("id", name="jobs_id"),
    sa.UniqueConstraint("idempotency_key", name="jobs_idempotency_key"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("profile", sa.JSON, nullable=False),
    # The model whose training rows or logged rows it keeps, or null for an upload.
    sa.Column("model", sa.String(64)),
    sa.UniqueConstraint("id", name="datasets_id"),
)

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False),
    sa.Column("time", Instant, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("model", sa.String(64), index=True),
    sa.Column("version", sa.Integer),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("unposted", sa.Boolean, nullable=False, index=True),
    sa.UniqueConstraint("id", name="audit_id"),
)

# Times in the prediction log are seconds since 1970, by the clock of the process that answered.
logs = sa.Table(
    "logs",
    metadata,
    sa.Column("model", sa.String(64), primary_key=True),
    sa.Column("salt", sa.Integer, nullable=False),
    sa.Column("log", sa.Boolean, nullable=False),
    sa.Column("sample", sa.Double, nullable=False),
    sa.Column("retention_days", sa.Double, nullable=False),
)

log_files = sa.Table(
    "log_files",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("model", sa.String(64), nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("hour", sa.Integer, nullable=False),
    sa.Column("first_at", sa.Double, nullable=False),
    sa.Column("last_at", sa.Double, nullable=False),
    sa.Column("rows", sa.Integer, nullable=False),
    sa.Column("novel", sa.Integer, nullable=False),
    sa.Column("classes", sa.JSON, nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("verdicts", sa.JSON(none_as_null=True)),
    sa.Index("log_files_time", "model", "last_at"),
)

feedback = sa.Table(
    "feedback",
    metadata,
    sa.Column("model", sa.String(64), primary_key=True),
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("predicted_at", sa.Double, nullable=False),
    sa.Column("label", sa.JSON, nullable=False),
    sa.Index("feedback_time", "model", "predicted_at"),
)

"""Add the origins of files, the log's verdicts, the audit and its actors, held versions, and whose a data set is."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "origins", sa.Column("id", sa.Text, primary_key=True), sa.Column("noted_at", sa.Double, nullable=False)
    )
    op.execute(
        "INSERT INTO origins SELECT id, 0 FROM jobs UNION SELECT id, 0 FROM datasets "
        "UNION SELECT substr(file, 8, 32), 0 FROM versions UNION SELECT substr(key, 6, 32), 0 FROM log_files"
    )
    op.add_column("log_files", sa.Column("verdicts", sa.JSON(none_as_null=True)))
    op.create_table(
        "audit",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("model", sa.String(64), index=True),
        sa.Column("version", sa.Integer),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("unposted", sa.Boolean, nullable=False, index=True),
        sa.UniqueConstraint("id", name="audit_id"),
    )
    op.add_column("jobs", sa.Column("actor", sa.Text, nullable=False, server_default="anonymous"))
    op.add_column("versions", sa.Column("held", sa.Text))
    op.add_column("versions", sa.Column("fingerprint_secret", sa.String(64)))
    with op.batch_alter_table("datasets") as batch:
        batch.alter_column("id", type_=sa.Text)
        batch.add_column(sa.Column("model", sa.String(64)))
    # Kept rows have the id of their job, whose own row or whose version may be gone.
    owners = (f"(SELECT model FROM {table} = datasets.id)" for table in ("jobs WHERE id", "versions WHERE job"))
    op.execute(f"UPDATE datasets SET model = COALESCE({', '.join(owners)})")
    # Only its file's name tells whose logged rows a data set has. PostgreSQL can't look into JSON that has a NUL.
    datasets = sa.table("datasets", sa.column("id"), sa.column("model"), sa.column("profile", sa.JSON))
    logs = {f"{name}-feedback.parquet": name for name in op.get_bind().scalars(sa.text("SELECT name FROM models"))}
    for dataset, _, profile in op.get_bind().execute(sa.select(datasets)).all():
        if model := logs.get(profile.get("filename")):
            op.execute(datasets.update().where(datasets.c.id == dataset).values(model=model))

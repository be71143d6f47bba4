"""Add the audit, who sent each job, held versions, the secret of their fingerprints, and a data set's model."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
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
    op.add_column("datasets", sa.Column("model", sa.String(64)))
    # Kept rows have the id of their job, whose own row or whose version may be gone.
    owners = (f"(SELECT model FROM {table} = datasets.id)" for table in ("jobs WHERE id", "versions WHERE job"))
    op.execute(f"UPDATE datasets SET model = COALESCE({', '.join(owners)})")

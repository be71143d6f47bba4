"""Add the prediction log: its settings, its files, and the labels of its rows."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "logs",
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("salt", sa.Integer, nullable=False),
        sa.Column("log", sa.Boolean, nullable=False),
        sa.Column("sample", sa.Double, nullable=False),
        sa.Column("retention_days", sa.Double, nullable=False),
    )
    op.create_table(
        "log_files",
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
    )
    op.create_index("log_files_time", "log_files", ["model", "last_at"])
    op.create_table(
        "feedback",
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("predicted_at", sa.Double, nullable=False),
        sa.Column("label", sa.JSON, nullable=False),
    )
    op.create_index("feedback_time", "feedback", ["model", "predicted_at"])

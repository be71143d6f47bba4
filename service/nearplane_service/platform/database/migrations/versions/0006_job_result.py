"""Let a job have a file as its result."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("result", sa.JSON(none_as_null=True)))

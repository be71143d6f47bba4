"""Count the verdicts in each file of the prediction log."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("log_files", sa.Column("verdicts", sa.JSON(none_as_null=True)))

"""Record that a storage has been made ready, so that a process that is given another one can tell."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("installation", sa.Column("has_storage", sa.Boolean))

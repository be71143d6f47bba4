"""Record which DBOS has migrated its tables, so that a start with nothing to migrate needn't import it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("installation", sa.Column("dbos_version", sa.Text))

"""Note the origins of the stored files that the database knows of."""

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

import subprocess

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from live import NEARPLANE, PATIENCE, environment, free_port
from nearplane_service.platform.database.connection import Database
from nearplane_service.platform.database.migrate import migrate
from nearplane_service.platform.database.schema import datasets, metadata, models, now


@pytest.fixture
def database(tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'nearplane.sqlite'}")
    migrate(database)
    yield database
    database.engine.dispose()


def test_the_migrations_give_the_schema_that_the_code_uses(database):
    migrate(database)
    ours = {"include_name": lambda name, kind, _: kind != "table" or name in metadata.tables}
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=ours), metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_logged_rows_that_an_earlier_release_stored_as_a_data_set_belong_to_their_model(tmp_path):
    database, config = Database(f"sqlite:///{tmp_path / 'nearplane.sqlite'}"), Config()
    config.set_main_option("script_location", "nearplane_service.platform.database:migrations")
    names = ["oils-feedback.parquet", "other-feedback.parquet", "oils.csv", None]
    with database.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0006")
        connection.execute(models.insert().values(name="oils", last_version=1, revision=1))
        for at, name in enumerate(names):
            connection.execute(
                datasets.insert().values(id=at, created_at=now(), options={}, profile={"filename": name})
            )
    migrate(database)
    assert database.values(sa.select(datasets.c.model).order_by("number")) == ["oils", None, None, None]
    database.engine.dispose()


def test_a_database_from_a_newer_release_is_left_alone(database, tmp_path):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    settings = environment(home=tmp_path, listen_port=free_port())
    run = subprocess.run([NEARPLANE, "serve"], env=settings, capture_output=True, text=True, timeout=PATIENCE)
    assert run.returncode == 1
    assert "newer Nearplane" in run.stderr

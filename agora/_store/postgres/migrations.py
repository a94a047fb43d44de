"""Installing and upgrading our tables and Procrastinate's.

The table `agora_format` has one row, with the store's format and the name of the latest of
Procrastinate's migrations that it has had. Every process checks that row when it first connects.
It does so in one transaction and under one lock, so many processes may start at once.
"""

from pathlib import Path

from procrastinate.schema import SchemaManager
from psycopg import sql

from agora._store.base import store_error
from agora._store.postgres.connection import Connection
from agora._store.tables import FORMAT_VERSION, NEWEST_TABLE, OLDEST_READER, definitions, upgrade

#: The newest of Procrastinate's migrations that we apply. One whose name says `post` removes what
#: older processes still call, so a newer one needs a release of ours that plans for it.
LAST_MIGRATION = "03.04.00_50_post_add_retry_failed_job_procedure.sql"


def install(connection: Connection, schema: str) -> None:
    """Make or upgrade the tables, in an open transaction that holds the lock on installing."""
    tables = tables_in(connection, schema)
    if "agora_format" not in tables:
        if tables:
            raise store_error(
                f"The schema {schema} holds another program's tables. Give the store's URL "
                "an empty or a new one, with ?schema=NAME."
            )
        _create(connection, schema)
    ((version, applied),) = connection.execute("SELECT version, queue FROM agora_format")
    if version > FORMAT_VERSION:
        raise store_error(
            f"The store in the schema {schema} has format {version}, and this version of Agora "
            f"reads up to {FORMAT_VERSION}. Upgrade Agora. The store was not changed."
        )
    for migration in _migrations_after(applied):
        with connection.in_bulk():
            connection.execute(migration.read_bytes())
        connection.execute("UPDATE agora_format SET queue = %s", [migration.name])
    if NEWEST_TABLE not in tables:
        with connection.in_bulk():
            for statement in upgrade():
                connection.execute(statement.encode())


def _migrations_after(applied: str) -> list[Path]:
    """List the migrations that a store lacks, and refuse any that is newer than we know."""
    folder = Path(SchemaManager.get_migrations_path())
    missing = sorted(path for path in folder.glob("*.sql") if path.name > applied)
    if missing and missing[-1].name > LAST_MIGRATION:
        raise store_error(
            f"The installed Procrastinate has the migration {missing[-1].name}, which could break "
            "other processes that use this store. Install the version that Agora's extra "
            "`postgres` asks for. The store was not changed."
        )
    return missing


def tables_in(connection: Connection, schema: str) -> set[str]:
    """Return the names of a schema's tables."""
    found = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [schema])
    return {name for (name,) in found}


def _create(connection: Connection, schema: str) -> None:
    """Make every table in an empty schema, and the schema itself if it is missing."""
    latest = _migrations_after("")[-1].name
    # A role that owns its schema may lack the right even to say IF NOT EXISTS.
    found = connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema])
    if found.fetchone() is None:
        connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(schema)))
    connection.execute(SchemaManager.get_schema())
    for statement in definitions(serial="BIGSERIAL PRIMARY KEY"):
        connection.execute(statement.encode())
    connection.execute("CREATE TABLE agora_format (version INTEGER NOT NULL, queue TEXT NOT NULL)")
    connection.execute("INSERT INTO agora_format VALUES (%s, %s)", [OLDEST_READER, latest])

"""Installing and upgrading our tables and Procrastinate's, safely when many start at once."""

from pathlib import Path
from typing import Any

import psycopg
from procrastinate.schema import SchemaManager
from psycopg import sql

from agora._store.base import FORMAT_VERSION, store_error
from agora._store.tables import definitions


def install(connection: psycopg.Connection[Any], schema: str, lock_key: int) -> None:
    migrations = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    latest = migrations[-1].name
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [lock_key])
        if "agora_format" not in (tables := tables_in(connection, schema)):
            if tables:
                raise store_error(
                    f"The schema {schema} holds another program's tables. Give the store's URL "
                    "an empty or a new one, with ?schema=NAME."
                )
            _create(connection, schema, latest)
        ((version, applied),) = connection.execute("SELECT version, queue FROM agora_format")
        if version > FORMAT_VERSION:
            raise store_error(
                f"The store in the schema {schema} has format {version}, and this version of Agora "
                f"reads up to {FORMAT_VERSION}. Upgrade Agora. The store was not changed."
            )
        if applied < latest:
            for path in (path for path in migrations if path.name > applied):
                connection.execute(path.read_bytes())
            connection.execute("UPDATE agora_format SET queue = %s", [latest])


def tables_in(connection: psycopg.Connection[Any], schema: str) -> set[str]:
    found = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [schema])
    return {name for (name,) in found}


def _create(connection: psycopg.Connection[Any], schema: str, latest: str) -> None:
    # A role that owns its schema may lack the right even to say IF NOT EXISTS.
    if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema]).fetchone():
        connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(schema)))
    connection.execute(SchemaManager.get_schema())
    for statement in definitions(serial="BIGSERIAL PRIMARY KEY"):
        connection.execute(statement.encode())
    connection.execute("CREATE TABLE agora_format (version INTEGER NOT NULL, queue TEXT NOT NULL)")
    connection.execute("INSERT INTO agora_format VALUES (%s, %s)", [FORMAT_VERSION, latest])

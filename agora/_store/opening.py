"""From the `store=` setting to a store."""

import importlib.util
import os
import re

from agora._errors import setting_error
from agora._store.base import Store

StoreSetting = str | os.PathLike[str] | None

DEFAULT_PATH = os.path.join(".agora", "store.db")


def is_postgres(place: str) -> bool:
    return place.startswith(("postgresql://", "postgres://"))


def locate(setting: StoreSetting) -> str:
    """Fix the place now, so that a later change of directory does not move it."""
    if not isinstance(setting, str | os.PathLike | None):
        raise setting_error(f"store must be a path or a URL, not a {type(setting).__name__}.")
    place = os.fspath(setting or os.environ.get("AGORA_STORE") or DEFAULT_PATH)
    if is_postgres(place):
        if not all(map(importlib.util.find_spec, ("psycopg", "psycopg_pool", "procrastinate"))):
            raise setting_error('A PostgreSQL store needs an extra: pip install ".[postgres]"')
        return place
    if re.search(r"(^|\s)(host|dbname|user|password)\s*=", place):
        raise setting_error("Write a PostgreSQL store as a URL: postgresql://user@host/database.")
    if "://" in place:
        raise setting_error(
            "store must be a SQLite file's path, ':memory:' or a postgresql:// URL, "
            f"not a {place.partition('://')[0]} URL."
        )
    if place == ":memory:":
        return place
    if os.path.isdir(path := os.path.expanduser(place)) or not os.path.basename(path):
        example = os.path.join(place, "store.db")
        raise setting_error(f"The store {place} is a folder. Name a file, such as {example}.")
    return os.path.abspath(path)


def open_store(place: str) -> Store:
    if is_postgres(place):
        from agora._store.postgres import PostgresStore

        return PostgresStore(place)
    if place == ":memory:":
        from agora._store.memory import MemoryStore

        return MemoryStore()
    from agora._store.sqlite import SqliteStore

    return SqliteStore(place)

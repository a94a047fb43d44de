"""From the `store=` setting to a store."""

import os

from agora._errors import setting_error
from agora._store.base import Store

StoreSetting = str | os.PathLike[str] | None

DEFAULT_PATH = os.path.join(".agora", "store.db")


def locate(setting: StoreSetting) -> str:
    """Fix the place now, so that a later change of directory does not move it."""
    place = os.fspath(setting or os.environ.get("AGORA_STORE") or DEFAULT_PATH)
    if "://" in place:
        scheme = place.partition("://")[0]
        raise setting_error(
            f"store must be a SQLite file's path or ':memory:', not a {scheme} URL."
        )
    return place if place == ":memory:" else os.path.abspath(os.path.expanduser(place))


def open_store(place: str) -> Store:
    from agora._store.sqlite import SqliteStore

    return SqliteStore(place)

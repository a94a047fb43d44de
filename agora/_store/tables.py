"""The tables of the current format, in SQL that both databases read.

- `records` holds the JSON values that `Store.get` and `Store.put` keep.
- `runs` has one row for each run, with its present state.
- `events` has what each run has emitted, in order.
- `journal` has the recorded effects of each durable run, from which it is replayed.
- `inbox` says who may answer each run's open questions.

Format 2 only adds to format 1, so a release that knows only format 1 can still share the store. A
store is therefore marked with the oldest format whose readers can use it, and one in format 2 is
known by its table `inbox`.
"""

FORMAT_VERSION = 2
#: The number with which a store is marked.
OLDEST_READER = 1
#: A store that lacks this table needs `upgrade`.
NEWEST_TABLE = "inbox"

# Only runs_open begins with `receiver`, or SQLite may count open runs by reading the finished ones.
_FORMAT_1 = """
CREATE TABLE records (
    kind TEXT NOT NULL, key TEXT NOT NULL, owner TEXT NOT NULL, expires DOUBLE PRECISION,
    value TEXT NOT NULL, PRIMARY KEY (kind, key));
CREATE INDEX records_by_owner ON records (kind, owner, expires);
CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL;

CREATE TABLE runs (
    serial {serial}, id TEXT NOT NULL UNIQUE, receiver TEXT NOT NULL,
    caller TEXT NOT NULL, task TEXT NOT NULL, address TEXT, parent TEXT, key TEXT, digest TEXT,
    durable INTEGER NOT NULL, details TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL, deadline DOUBLE PRECISION NOT NULL,
    status TEXT NOT NULL, worker TEXT NOT NULL, job BIGINT, attempt TEXT,
    crashes INTEGER NOT NULL,
    sequence INTEGER NOT NULL, controls INTEGER NOT NULL, cancelling INTEGER NOT NULL,
    requests TEXT NOT NULL, usage TEXT NOT NULL, output TEXT, error TEXT, ended DOUBLE PRECISION);
CREATE INDEX runs_open ON runs (receiver, address, serial) WHERE ended IS NULL;
CREATE INDEX runs_ended ON runs (ended) WHERE ended IS NOT NULL;
CREATE INDEX runs_by_caller ON runs (caller, receiver, serial);
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
CREATE UNIQUE INDEX runs_by_key ON runs (key, caller, receiver) WHERE key IS NOT NULL;

CREATE TABLE events (
    run BIGINT NOT NULL, sequence INTEGER NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL, PRIMARY KEY (run, sequence)) {clustered};

CREATE TABLE journal (
    run BIGINT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (run, name))
"""
_FORMAT_2 = """
ALTER TABLE runs ADD COLUMN wakes DOUBLE PRECISION NOT NULL DEFAULT 0;
DROP INDEX runs_open;
CREATE INDEX runs_open ON runs (receiver, wakes, address, serial) WHERE ended IS NULL;
CREATE INDEX runs_open_by_caller ON runs ((caller || ''), receiver) WHERE ended IS NULL;

CREATE TABLE inbox (run BIGINT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (run, name));
CREATE INDEX inbox_by_name ON inbox (name, run);
INSERT INTO inbox SELECT serial, caller FROM runs WHERE ended IS NULL AND requests <> '[]'
"""


def upgrade() -> list[str]:
    """Return the statements that take a store from format 1 to the current one."""
    return _FORMAT_2.split(";")


def definitions(*, serial: str, clustered: str = "") -> list[str]:
    """Return the statements that create the tables of format 1, to which `upgrade` then adds.

    Args:
        serial: The type of a primary key that counts up, and never reuses a deleted row's number.
        clustered: The clause that stores a table in the order of its primary key, if there is one.
    """
    return _FORMAT_1.format(serial=serial, clustered=clustered).split(";")

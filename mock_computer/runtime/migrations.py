"""The database's formats. Script N turns format N - 1 into format N, and format 0 is empty.

A change to a stored field needs a new script at the end, even one that does nothing, so that
an older version refuses what it would misread. A released script never changes.
"""

APPLICATION_ID = int.from_bytes(b"mock")

MIGRATIONS = [
    """
    CREATE TABLE records (
        position INTEGER PRIMARY KEY,  -- creation order, which puts parents first
        key TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        body TEXT NOT NULL
    );
    CREATE TABLE events (
        log INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
        id INTEGER NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (log, id)
    ) WITHOUT ROWID;
    """,
]


def current_format() -> int:
    return len(MIGRATIONS)


def upgrade_script(stored_format: int) -> str:
    """One transaction, so that an upgrade that is cut off leaves the old format whole."""
    return ";\n".join(
        [
            "PRAGMA foreign_keys = ON",
            "BEGIN IMMEDIATE",
            *MIGRATIONS[stored_format:],
            f"PRAGMA application_id = {APPLICATION_ID}",
            f"PRAGMA user_version = {current_format()}",
            "COMMIT",
        ]
    )

"""The database's formats. Script N turns format N - 1 into format N, and format 0 is empty.

A change to a stored field needs a new script at the end, even one that does nothing, so that
an older version refuses what it would misread. A released script never changes.

SQLite's JSON functions refuse or alter the NaN and Infinity that free-form values may hold, so a
record with such a value is rewritten by one of `FUNCTIONS`.
"""

import json
from collections.abc import Callable
from urllib.parse import quote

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
    """
    -- A first run that met an OS error could leave a task without work. It was never acknowledged.
    DELETE FROM records WHERE position IN (
        SELECT part.position FROM records AS task
        JOIN records AS part ON part.key IN (task.key, task.key || 'log:log/')
        WHERE task.kind = 'task' AND NOT EXISTS (
            SELECT 1 FROM records WHERE key > task.key || 'work:' AND key < task.key || 'work;'
        )
    );
    UPDATE records AS work SET body = work_with_state(body, (
        SELECT body FROM records WHERE key > work.key || 'leg:' AND key < work.key || 'leg;'
        ORDER BY +position DESC LIMIT 1  -- the plus keeps the search on the index of keys
    )) WHERE kind = 'work';
    UPDATE records SET body = json_patch(body, CASE kind
        WHEN 'project' THEN '{"spend_limit_reached": false}'
        WHEN 'control' THEN '{"next_handoff_fails": false}'
        WHEN 'log' THEN '{"pruned_through": 0}'
    END) WHERE kind IN ('project', 'control', 'log');
    UPDATE records SET body = json_set(body, '$.failure', NULL) WHERE kind = 'sandbox';
    -- Format 1 kept a location only in the answers that it stored under idempotency keys.
    UPDATE records AS computer SET body = json_set(
        body, '$.disabled_vendor_skills', json('[]'), '$.location', json((
            SELECT json_extract(body, '$.answer.location') FROM records
            WHERE key > computer.key || 'receipt:' AND key < computer.key || 'receipt;'
            ORDER BY +position DESC LIMIT 1
        ))
    ) WHERE kind = 'computer';
    INSERT INTO records (key, kind, body)
    SELECT session.key || 'attachment:' || quoted(name.value) || '/', 'attachment',
        json_object('id', name.value)
    FROM records AS session, json_each(
        iif(session.kind = 'session', session.body, '{}'), '$.new_attachments'
    ) AS name
    ORDER BY session.position, name.key;
    UPDATE records SET body = json_remove(body, '$.new_attachments') WHERE kind = 'session';
    """,
    """
    -- Format 3 also adds diagnostics, and the project option `generations`, which has a default.
    UPDATE records SET body = json_set(
        body, '$.failed_state', 'Failed', '$.stop_id', NULL, '$.next_save_fails', json('false')
    ) WHERE kind = 'sandbox';
    UPDATE records SET body = json_set(body, '$.sha256', NULL) WHERE kind = 'object';
    """,
]


def _work_with_state(body: str, last_leg_body: str) -> str:
    """Format 1 implied the state by flags."""
    work, leg = json.loads(body), json.loads(last_leg_body)
    begun, over, ending = work.pop("begun"), work.pop("over"), work.pop("stopping")
    if over:
        state = "over"
    elif ending:
        state = "stopping" if begun else "stopping_before_start"
    elif leg["question"]:
        state = "ended_at_question" if leg["result"] else "paused_at_question"
    else:
        state = "running" if begun else "starting"
    return json.dumps(work | {"state": state, "ending": ending}, separators=(",", ":"))


FUNCTIONS: dict[str, Callable[..., str]] = {
    "work_with_state": _work_with_state,
    "quoted": lambda name: quote(name, safe=""),
}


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

"""The operation names that faults, the journal and the OpenAPI document use for routes."""

from mock_computer.domain.problems import suggestion

_GROUPS = {
    "agent": "run steer answer cancel reset status result events turns events_page wait",
    "artifacts": "list upload read zip",
    "author": "learn teach refine events cancel",
    "bind": "pubkey",
    "computers": "register get delete attach",
    "control": "get update events notify desktop_token",
    "diagnostics": "create get",
    "drive": "observe computer_use upload_file",
    "files": "list read write",
    "handoffs": "list get",
    "orphan_tabs": "list close",
    "orphans": "list claim discard",
    "passkeys": "list delete ceremonies decide session_ceremonies session_decide intent",
    "portal": "control_token locations policy",
    "sandboxes": "create get delete stop pause resume idle_timeout",
    "sessions": "create list get destroy epoch focus",
    "skills": "register list get drafts all_versions versions version delete_version "
    "activate deactivate set_enabled",
    "state": "capture finish get",
    "store": "token list read delete start_upload upload copy link read_link",
    "tabs": "list create update close",
    "terminal": "recreate",
}

OPERATIONS = frozenset(
    {"bind", "capabilities", "exec", "health", "metrics"}
    | {f"{group}.{name}" for group, names in _GROUPS.items() for name in names.split()}
)
RESUMABLE_STREAMS = frozenset({"agent.events", "author.events", "control.events"})
STREAMS = RESUMABLE_STREAMS | {"exec"}
DOWNLOADS = ("artifacts.read", "artifacts.zip", "files.read", "store.read")


def selects(pattern: str, operation: str) -> bool:
    """Whether `pattern`, a name that may end in `*`, covers the operation."""
    return operation.startswith(pattern[:-1]) if pattern.endswith("*") else operation == pattern


def checked_pattern(pattern: str) -> str:
    """Raises ValueError if the pattern matches nothing. The message follows a field's name."""
    if not any(selects(pattern, operation) for operation in OPERATIONS):
        raise ValueError(f"matches no operation. {suggestion(pattern, OPERATIONS)}")
    return pattern

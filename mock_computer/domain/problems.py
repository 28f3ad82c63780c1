"""Pine's problem types, and the exception that carries one."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

# slug: (status, retryable)
CATALOGUE: dict[str, tuple[int, bool]] = {
    "action-not-implemented": (501, False),
    "actor-type-required": (400, False),
    "agent-admission-unavailable": (503, True),
    "already-bound-different-cid": (409, False),
    "artifact-error": (500, True),
    "artifact-not-found": (404, False),
    "artifact-too-large": (413, False),
    "artifacts-not-configured": (503, False),
    "artifacts-unavailable": (503, True),
    "author-in-flight": (409, True),
    "author-not-found": (404, False),
    "bind-in-progress": (409, True),
    "bind-lease-unenforceable": (503, False),
    "bind-not-configured": (503, False),
    "bind-rejected": (401, False),
    "bind-restore-contended": (409, False),
    "bind-restore-failed": (500, True),
    "bind-restore-no-challenge": (409, False),
    "bind-state-lost": (503, True),
    "capture-failed": (500, True),
    "capture-not-enabled": (503, False),
    "computer-stopped": (409, False),
    "computer-use-failed": (502, True),
    "control-not-held": (409, False),
    "desktop-bind-failed": (502, True),
    "desktop-unavailable": (503, False),
    "egress-activation-failed": (503, True),
    "empty-patch": (400, False),
    "events-unavailable": (503, True),
    "feature-disabled": (403, False),
    "file-not-found": (404, False),
    "forbidden": (403, False),
    "grant-cid-mismatch": (403, False),
    "grant-downgrade": (403, False),
    "grant-expired": (401, True),
    "grant-hash-mismatch": (403, False),
    "grant-malformed": (400, False),
    "grant-refresh-rejected": (403, False),
    "grant-wrong-cid": (403, False),
    "handoff-expired": (410, False),
    "handoff-not-found": (404, False),
    "handoff-not-human": (404, False),
    "handoff-persistence-failed": (500, True),
    "handoff-unavailable": (409, True),
    "history-expired": (410, False),
    "hpke-decrypt-failed": (400, False),
    "idempotency-in-progress": (409, True),
    "internal": (500, True),
    "invalid-field": (400, False),
    "invalid-filename": (400, False),
    "invalid-transition": (422, False),
    "lease-expired": (403, False),
    "lease-refresh-unavailable": (503, True),
    "malformed-json": (400, False),
    "malformed-request": (400, False),
    "method-not-allowed": (405, False),
    "no-active-task": (409, False),
    "no-active-turn": (409, False),
    "no-desktop-stream": (409, False),
    "no-pending-request": (409, False),
    "no-snapshot": (404, False),
    "not-bound": (409, False),
    "not-found": (404, False),
    "payload-too-large": (413, False),
    "pod-tainted": (503, False),
    "precondition-failed": (412, True),
    "precondition-required": (428, False),
    "runtime-initializing": (503, True),
    "sandbox-not-found": (404, False),
    "sandbox-not-ready": (503, True),
    "secret-in-skill": (422, False),
    "session-busy": (409, True),
    "session-limit": (409, False),
    "session-name-taken": (409, False),
    "session-not-found": (404, False),
    "session-teardown-failed": (503, True),
    "skill-author-failed": (502, True),
    "skill-publication-unavailable": (503, True),
    "skills-unavailable": (503, False),
    "stale-coord-boot-id": (409, False),
    "stale-task": (409, False),
    "stale-turn": (409, False),
    "stop-failed": (503, False),
    "storage-exhausted": (507, False),
    "task-control-failed": (500, True),
    "task-not-found": (404, False),
    "task-not-ready": (409, True),
    "terminal-lost": (409, False),
    "turn-not-found": (404, False),
    "unauthorized": (401, False),
    "wrong-pod-uid": (409, False),
}

# What the portal and the control plane refuse with. code: (status, retryable)
CODES: dict[str, tuple[int, bool]] = {
    "API_ACCESS_DISABLED": (403, False),
    "COMPUTER_CAPACITY_EXCEEDED": (429, False),
    "COMPUTER_CREATE_BUSY": (503, True),
    "COMPUTER_CREATE_RATE_LIMITED": (429, True),
    "COMPUTER_START_TIMEOUT": (504, False),
    "IDEMPOTENCY_RECEIPT_EXPIRED": (409, False),
    "INSUFFICIENT_SCOPE": (403, False),
    "INVALID_API_KEY": (401, False),
    "KUBERNETES::POD_READY_TIMEOUT": (504, False),
    "PROJECT_ACCESS_DENIED": (403, False),
    "PROJECT_SUSPENDED": (403, False),
    "RATE_LIMITED": (429, True),
    "SPEND_LIMIT_REACHED": (403, False),
}
_CODES_WITH_A_REASON = ("API_ACCESS_DISABLED", "PROJECT_SUSPENDED", "SPEND_LIMIT_REACHED")


class Problem(Exception):
    """An error response. `detail` gives the cause and the fix. `extra` adds or replaces fields."""

    def __init__(self, slug: str, detail: str, *, status: int = 0, **extra: object) -> None:
        super().__init__(detail)
        usual_status, self.retryable = CATALOGUE[slug]
        self.slug = slug
        self.code = slug.replace("-", "_").upper()  # as the control plane spells it
        self.detail = detail
        self.status = status or usual_status
        self.extra = extra
        if slug == "terminal-lost":
            extra["code"] = "terminal_lost"


class CodedProblem(Problem):
    """An error that Pine identifies by a code. A code that isn't in `CODES` needs a status."""

    def __init__(self, code: str, detail: str, *, status: int = 0) -> None:
        usual_status, retryable = CODES.get(code, (0, False))
        slug = re.sub(r"[^a-z0-9]+", "-", code.lower())
        fields = {"type": f"urn:pinesandbox:problem:{slug}", "code": code}
        if code in _CODES_WITH_A_REASON:
            fields["reason"] = code.lower()
        super().__init__("forbidden", detail, status=status or usual_status, **fields)
        self.slug, self.retryable, self.code = slug, retryable, code


class UntypedProblem(Problem):
    """An error that is sent as plain text, with no problem document."""


def history_expired(pruned_through: int) -> Problem:
    detail = (
        f"Events up to id {pruned_through} have been pruned. "
        "Read the task, then resume from that id."
    )
    return Problem("history-expired", detail, pruned_through=pruned_through)


def invalid(field: str, reason: str) -> Problem:
    return Problem("invalid-field", f"`{field}` {reason}")


def machine_refused(error: OSError) -> str:
    """Describes an OS error, such as a full disk, without revealing a path."""
    return f"An operating system call failed on the server: {error.strerror}."


def suggestion(word: str, known: Iterable[str]) -> str:
    """A closing sentence for an error about `word`: the nearest names, or some valid ones."""
    names = sorted(known)
    unqualified = [name for name in names if name.endswith(f".{word}")]  # `run` for `agent.run`
    if nearest := unqualified[:3] or get_close_matches(word[:100], names, n=3, cutoff=0.55):
        return "Did you mean " + " or ".join(f"`{name}`" for name in nearest) + "?"
    return f"Known: {first_few(names, 30)}." if names else "There are none."


def first_few(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more

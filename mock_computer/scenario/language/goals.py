"""The `[scenario:NAME]` tag in a goal, and the `match` that selects one goal and no other."""

import re

TAG = re.compile(r"\[scenario:([^\[\]]*)\]", re.IGNORECASE)
_REDACTED_SECRET = re.compile(r"\$[A-Za-z_]\w*")


def match_for(goal: str) -> dict[str, str] | None:
    """Returns None if the goal has nothing but tags and secrets."""
    goal = " ".join(TAG.sub(" ", goal).split())
    parts = _REDACTED_SECRET.split(goal)
    if not "".join(parts).strip():
        return None
    if len(parts) == 1:
        return {"goal_equals": goal}
    # A later goal has the secret's value where this one has `$NAME`.
    pattern = ".+".join(re.escape(part).replace("\\ ", r"\s+") for part in parts)
    return {"goal_regex": rf"(?is)^\s*{pattern}\s*$"}


def normalized(goal: str) -> str:
    """The form in which `goal_equals` compares: letter case and spacing don't count."""
    return " ".join(goal.casefold().split())

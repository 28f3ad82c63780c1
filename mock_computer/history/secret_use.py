"""Notes which secrets a request sends, names or exposes. It keeps no values."""

import re
from collections.abc import Iterator, Mapping

from mock_computer.domain.secrets import occurring_in
from mock_computer.history.masking import secrets_of
from mock_computer.history.requests import RequestEntry
from mock_computer.web.call import Call

_TEXTS = {"agent.run": ("goal", "context"), "agent.steer": ("text",), "agent.answer": ("answer",)}
_REFERENCE = re.compile(r"\$\{?([A-Za-z_][A-Za-z0-9_]*)")
_UNMISTAKABLE_LENGTH = 8


def note(entry: RequestEntry, call: Call) -> None:
    payload, session = call.payload, call.known_session
    if not (payload and session and entry.operation in _TEXTS):
        return
    texts = {field: list(_texts_in(payload.get(field))) for field in _TEXTS[entry.operation]}
    names_by_value, sent = secrets_of(call), payload.get("secrets")
    entry.secrets_sent = tuple(sent)[:100] if isinstance(sent, dict) else ()
    named = {name for some in texts.values() for text in some for name in _REFERENCE.findall(text)}
    missing = named.difference(session.secrets.values, entry.secrets_sent)
    entry.secrets_missing = tuple(sorted(missing)[:100])
    leaked = {field: _leaked_in(some, names_by_value) for field, some in texts.items()}
    entry.secrets_leaked = {field: names for field, names in leaked.items() if names}


def _texts_in(value: object) -> Iterator[str]:
    """A context may be any JSON, whose keys and numbers can give a secret away too."""
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif not (value is None or isinstance(value, bool)):
        yield str(value)


def _leaked_in(texts: list[str], names_by_value: Mapping[str, str]) -> list[str]:
    text = "\0".join(texts)
    if not (found := occurring_in(text, names_by_value)):
        return []
    if "$" in text:  # a `$NAME` may happen to hold a value
        known = set(names_by_value.values())
        text = _REFERENCE.sub(lambda named: " " if named[1] in known else named[0], text)
    return sorted({name for value, name in found.items() if _stands_in(value, text)})


def _stands_in(value: str, text: str) -> bool:
    """A plain word or a short number is in many a longer one by chance: `admin`, `2024`."""
    if value not in text:
        return False
    if len(value) >= _UNMISTAKABLE_LENGTH and not value.isalpha():
        return True
    # ASCII only, since other scripts set no spaces between words.
    # What is before the value is checked after it, since a pattern that starts with text is fast.
    before = rf"(?<![A-Za-z0-9](?s:.){{{len(value)}}})" if value[0].isalnum() else ""
    after = r"(?![A-Za-z0-9])" if value[-1].isalnum() else ""
    return re.search(re.escape(value) + before + after, text) is not None

"""Prepares a request to be kept and shown: masks its secrets and tokens, and clips long texts."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from mock_computer.domain.secrets import Redaction, layered
from mock_computer.web.call import Call

MASK = "***"
_NONE: Mapping[str, str] = {}
_CREDENTIAL = re.compile(
    r"\b((?:ct|ps|pk|dt|bt|bg|ka)_|sbx-[0-9a-f]{16}\.|upload_id=[\w.-]{1,200}\.)"
    r"(?:[0-9a-f]{32}|local\b)"
    r"|\beyJ[\w-]+\.[\w-]+\.[\w-]+"
)
_HIDDEN_FIELDS = ("secrets", "env", "bind_token", "key_assertion", "ciphertext", "restore_secrets")
_CREDENTIALS = (
    "authorization",
    "cookie",
    "proxy-authorization",
    "x-api-key",
    "x-pine-auth",
    "upload_id",
    "token",
)
_KIND_OF_CREDENTIAL = re.compile(r"(?i:Bearer )?(?:(?:ct|ps|pk|dt)_)?")
_LONGEST_TEXT = 2000
_ROOM = 8000  # characters per body, roughly
_COST_OF_A_VALUE = 8


def secrets_of(call: Call) -> Mapping[str, str]:
    """Names by value: the session's, or else the whole project's, and those that the call sends."""
    if session := call.named_session:
        held: Mapping[str, str] = session.secrets.names_by_value
    else:
        holders = list(call.project.sessions_with_secrets) if call.known_project else ()
        held = layered(*(holder.secrets.names_by_value for holder in holders))
    if call.payload and (sent := call.payload.get("secrets")):
        return layered(dict(_values_in(sent, "secrets")), held)
    return held or _NONE


def _values_in(sent: object, name: str) -> Iterator[tuple[str, str]]:
    """Whatever shape a client gave its secrets, since a refused call's are secret too."""
    if isinstance(sent, dict):
        for key, item in sent.items():
            yield from _values_in(item, key)
    elif isinstance(sent, list):
        for item in sent:
            yield from _values_in(item, name)
    elif sent and sent is not True:
        yield str(sent), name


class Masking:
    __slots__ = ("_clips", "_redaction", "_room", "_server_key")

    def __init__(
        self, names_by_secret: Mapping[str, str], server_key: str | None, *, clips: bool = True
    ) -> None:
        self._redaction = Redaction(names_by_secret)
        self._server_key = server_key
        self._clips = clips
        self._room = _ROOM if clips else math.inf

    @classmethod
    def of(cls, call: Call) -> Self:
        return cls(secrets_of(call), call.world.api_key)

    def text(self, text: str) -> str:
        text = self._redaction.text(text)
        if self._server_key:
            text = text.replace(self._server_key, MASK)
        if not self._clips:
            return _CREDENTIAL.sub(rf"\1{MASK}", text)
        # Clipped last, or the start of a secret could stay.
        text = text[: 2 * _LONGEST_TEXT]
        if "_" in text or "." in text:  # most paths have neither, and the search is slow
            text = _CREDENTIAL.sub(rf"\1{MASK}", text)
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… (clipped)"

    def body(self, payload: dict[str, Any]) -> Any:
        hidden = {name: _hide(payload[name]) for name in _HIDDEN_FIELDS if payload.get(name)}
        return self._value(payload | hidden)

    def fields(self, fields: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Headers, or a query's parameters."""
        return {
            self.text(name): _hide_credential(value) if name in _CREDENTIALS else self.text(value)
            for name, value in fields
        }

    def _value(self, value: Any) -> Any:
        self._room -= _COST_OF_A_VALUE
        if isinstance(value, dict):
            kept: dict[str, Any] = {}
            for key, item in value.items():
                if self._room < 0:
                    return kept | {"…": "(clipped)"}
                kept[self._value(key)] = self._value(item)
            return kept
        if isinstance(value, list):
            items: list[Any] = []
            for item in value:
                if self._room < 0:
                    return [*items, "… (clipped)"]
                items.append(self._value(item))
            return items
        if isinstance(value, str):
            text = self.text(value)
            self._room -= len(text)
            return text
        return self._redaction.everything(value)


def _hide_credential(value: str) -> str:
    """Even one that we never issued. Its kind stays, which a test may want to check."""
    kind = _KIND_OF_CREDENTIAL.match(value)
    return f"{kind[0] if kind else ''}{MASK}"


def _hide(value: object) -> object:
    return dict.fromkeys(value, MASK) if isinstance(value, dict) else MASK

"""Finds agent events in the responses of a HAR file."""

import base64
import codecs
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from mock_computer.scenario.importing.events import (
    CapturedEvent,
    CaptureError,
    decode,
    events_in,
    json_values,
    validated,
)

_NO_CONTENT = (
    "Export it with content, after the stream has ended. A browser leaves out the body of a "
    "stream that is still open."
)
_SANITIZED = "The data of a stream was removed. In Chrome, export the HAR with sensitive data."
_FILE_MISSING = (
    "The body of a stream is in a separate file (`_file`), which can't be read. Keep the HAR "
    "file in the folder that has its body files, and import it by its path."
)
_RECODED = "The recorder read UTF-8 as Latin-1. The text was repaired, so check it."
# Browsers mean Windows-1252 by Latin-1. The two differ only in these characters.
_TO_LATIN_1 = {
    ord(char): byte
    for byte in range(0x80, 0xA0)
    for char in bytes([byte]).decode("cp1252", "ignore")
}


def _content(key: str) -> Any:
    return Field(None, validation_alias=AliasPath("response", "content", key))


class _HarEntry(BaseModel):
    url: str = Field(validation_alias=AliasPath("request", "url"))
    text: str | None = _content("text")
    encoding: str | None = _content("encoding")
    mime_type: str | None = _content("mimeType")
    file: str | None = _content("_file")  # Playwright saves each body beside the HAR file
    # Chrome keeps the messages of an `EventSource` apart from the body.
    messages: list[dict[str, Any]] = Field([], validation_alias="_eventSourceMessages")

    @property
    def path(self) -> str:
        return self.url.partition("?")[0]

    @property
    def is_agent_route(self) -> bool:
        return self.path.endswith(("/agent/events", "/agent/events/page"))

    @property
    def is_stream(self) -> bool:
        return bool(self.messages) or "event-stream" in (self.mime_type or "")


def har_events(
    entries: list[Any], line: int, folder: Path | None
) -> tuple[list[CapturedEvent], list[str]]:
    """Returns the events, and notes on what was missing or repaired.

    Every URL counts, since a page may get the stream through its own backend.
    """
    events, notes = [], []
    for item in entries:
        entry = validated(_HarEntry, item, line, "an entry of the HAR file")
        try:
            text, note = _body(entry, folder and folder.resolve())
            values = json_values(text) if '"turn_id"' in text else ()
            found = [each for at, value in values for each in events_in(value, at) if each.turn_id]
        except (CaptureError, ValueError) as error:
            if entry.is_agent_route:
                raise CaptureError(f"In the response from {entry.path}: {error}") from None
            continue  # scripts and error responses may mention a turn too
        events += found
        if note and (found or (not text and (entry.is_agent_route or entry.is_stream))):
            notes.append(note)
    notes = list(dict.fromkeys(notes))
    if not events:
        advice = " ".join(notes) or _NO_CONTENT
        raise CaptureError(f"No response in this HAR file has an event of a turn. {advice}")
    return events, notes


def _body(entry: _HarEntry, folder: Path | None) -> tuple[str, str | None]:
    """Returns the response's text, and a note if it is missing or was repaired."""
    if entry.text and entry.encoding == "base64":
        return decode(base64.b64decode(entry.text)), None
    if entry.text:
        repaired = _repaired(entry.text)
        return (repaired, _RECODED) if repaired else (entry.text, None)
    if entry.file:
        with suppress(OSError, RuntimeError):  # the latter is a loop of links
            if folder and (path := (folder / entry.file).resolve()).is_relative_to(folder):
                return decode(path.read_bytes()), None
        return "", _FILE_MISSING
    messages = [str(message["data"]) for message in entry.messages if message.get("data")]
    text = "".join("data:" + data.replace("\n", "\ndata:") + "\n\n" for data in messages)
    return text, _SANITIZED if entry.messages and not text else None


def _repaired(text: str) -> str | None:
    """Undoes `CafÃ©`. Text that is really Latin-1 is almost never valid UTF-8 as a whole."""
    with suppress(UnicodeError):
        data = text.translate(_TO_LATIN_1).encode("latin-1")
        if not (repaired := codecs.getincrementaldecoder("utf-8")().decode(data)).isascii():
            return repaired
    return None

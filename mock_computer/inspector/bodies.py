"""Masks secrets in a request or response body, and leaves every other character as it was."""

import json
import re
from contextlib import suppress
from functools import partial

from mock_computer.history.masking import Masking

_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')  # the body may end inside a string
_SCALAR = re.compile(rf"{_STRING.pattern}|-?[0-9][0-9.eE+-]*")
_NAME = re.compile(rf"[\ufeff\s]*[{{,]\s*({_STRING.pattern})\s*:\s*")  # up to a member's value
_decoder = json.JSONDecoder()


def masked_text(text: str, masking: Masking) -> str:
    """For a file or a stream. It may hold JSON strings, in which a secret can be escaped."""
    return _STRING.sub(partial(_masked_scalar, masking), masking.text(text))


def masked_object(text: str, masking: Masking) -> str:
    """For a JSON object of the API. This also hides fields such as `secrets` and `env`."""
    pieces: list[str] = []
    done = 0
    with suppress(ValueError, RecursionError):  # the body is cut short
        while name := _NAME.match(text, done):
            value, end = _decoder.raw_decode(text, name.end())
            source = _masked_scalars(text[name.end() : end], masking)
            (wanted,) = masking.body({json.loads(name[1]): value}).values()
            if json.loads(source) != wanted:
                source = json.dumps(wanted)
            pieces += _masked_scalars(name[0], masking), source
            done = end
    rest = text[done:]
    return "".join(pieces) + (rest if rest.strip() == "}" else masked_text(rest, masking))


def _masked_scalars(source: str, masking: Masking) -> str:
    return _SCALAR.sub(partial(_masked_scalar, masking), source)


def _masked_scalar(masking: Masking, token: re.Match[str]) -> str:
    source = plain = token[0]
    if source.startswith('"'):
        try:
            plain, _ = _decoder.raw_decode(f'{source}"')
        except ValueError:  # quoted text that isn't JSON
            return source
    masked = masking.text(plain)
    return source if masked == plain else json.dumps(masked, ensure_ascii="\\u" in source)

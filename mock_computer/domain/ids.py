"""Generates ids. Those in events are derived, so streams are repeatable. Credentials are random."""

import hashlib
import os
import uuid

_ADJECTIVES = ("amber", "brisk", "calm", "eager", "gentle", "noble", "quiet", "swift")
_NOUNS = ("brook", "cedar", "falcon", "harbor", "meadow", "otter", "river", "summit")


def _digest(*parts: object) -> bytes:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).digest()


def derived(prefix: str, *parts: object) -> str:
    return f"{prefix}_{_digest(prefix, *parts)[:10].hex()}"


def of_activity(turn_id: str, first_event_id: int) -> str:
    """Every activity id must come from here, or two ids could collide."""
    return derived("act", turn_id, first_event_id)


def derived_number(*parts: object) -> int:
    return int.from_bytes(_digest(*parts)[:3])


def derived_uuid7(moment: int, *parts: object) -> str:
    raw = bytearray(moment.to_bytes(6) + _digest(*parts)[:10])
    raw[6] = 0x70 | raw[6] & 0x0F
    raw[8] = 0x80 | raw[8] & 0x3F
    return str(uuid.UUID(bytes=bytes(raw)))


def derived_name(*parts: object) -> str:
    first, second = _digest(*parts)[:2]
    return f"{_ADJECTIVES[first % len(_ADJECTIVES)]}-{_NOUNS[second % len(_NOUNS)]}"


def random(prefix: str = "", size: int = 16) -> str:
    return prefix + os.urandom(size).hex()

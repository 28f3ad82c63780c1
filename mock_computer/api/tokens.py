"""The portal's short-lived tokens. They are signed JWTs, so the server doesn't store them."""

import base64
import hmac
import json
from typing import Any

from mock_computer.domain.project import ProjectState
from mock_computer.domain.times import HOUR, SECOND, real_now
from mock_computer.domain.world import World

LIFETIME = HOUR  # in real time, since an SDK compares `exp` with its own clock


def to_base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def from_base64url(text: str) -> bytes:
    """Accepts only unpadded text, as Pine does. Raises ValueError."""
    data = base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))
    if to_base64url(data) != text:
        raise ValueError("not unpadded base64url")
    return data


def mint(project: ProjectState, audience: str, **claims: object) -> str:
    claims |= {"sub": project.id, "aud": audience, "exp": (real_now() + LIFETIME) // SECOND}
    parts = ({"alg": "HS256", "typ": "JWT"}, claims)
    signed = ".".join(to_base64url(json.dumps(part).encode()) for part in parts)
    return f"{signed}.{_signature(project, signed)}"


def claims_of(token: str) -> Any:
    """Returns a token's claims without checking its signature. Raises ValueError."""
    _, claims, _ = token.split(".")
    return json.loads(from_base64url(claims))


def verify(world: World, token: str, audience: str) -> tuple[ProjectState, dict[str, Any]] | None:
    try:
        signed, signature = token.rsplit(".", 1)
        claims = claims_of(token)
        project = world.projects[claims["sub"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    genuine = hmac.compare_digest(signature.encode(), _signature(project, signed).encode())
    if genuine and claims["aud"] == audience and claims["exp"] * SECOND > real_now():
        return project, claims
    return None


def _signature(project: ProjectState, signed: str) -> str:
    return to_base64url(hmac.digest(project.api_key.encode(), signed.encode(), "sha256"))

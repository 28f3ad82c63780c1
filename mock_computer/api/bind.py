"""The handshake that binds a Computer to a sandbox. It decrypts and checks what the SDK sends."""

import hashlib
from typing import Any, NotRequired

from typing_extensions import TypedDict

from mock_computer.api.access import NO_TOKEN
from mock_computer.api.tokens import from_base64url, to_base64url
from mock_computer.domain import ids
from mock_computer.domain.computer import CaptureKey, Grant, Persistence, Snapshot
from mock_computer.domain.problems import Problem
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.times import SECOND, real_now
from mock_computer.web.bodies import Body, Text, parse_object
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes

routes = Routes("/v1/coord", NO_TOKEN)
_COMPONENT = "live"


class BindRequest(Body):
    pod_uid: Text
    coord_boot_id: Text
    ciphertext: Text
    bind_token: Text
    key_assertion: str | None = None
    restore_secrets: str | None = None


class PodKey(TypedDict):
    pod_uid: str
    coord_boot_id: str
    ephem_pub_x25519: str
    fetched_at: int


class SealedComponent(TypedDict):
    component: str
    id: str
    attach_epoch: int
    recipient_key_version: int
    pk_fingerprint: str
    hpke_enc: str
    hpke_sealed_s: str


class RestoreChallenge(TypedDict):
    challenge_id: str
    generation: int
    components: list[SealedComponent]


class BindAnswer(TypedDict):
    computer_token: NotRequired[str]
    epoch: NotRequired[int]
    persistence_mode: NotRequired[Persistence]
    restore_challenge: NotRequired[RestoreChallenge]


def _unseal(sandbox: Sandbox, field: str, sealed: str, purpose: str) -> dict[str, Any]:
    from mock_computer.runtime import sealing

    info = f"{purpose}|{sandbox.pod_uid}|{sandbox.boot_id}"
    try:
        plain = sealing.unseal(from_base64url(sealed), bytes.fromhex(sandbox.pod_key), info)
    except ValueError:
        detail = (
            f"`{field}` can't be decrypted. Seal it to `ephem_pub_x25519` with the info "
            f"`{info}` and no AAD. Send it as unpadded base64url."
        )
        raise Problem("hpke-decrypt-failed", detail) from None
    try:
        return parse_object(plain)
    except Problem:
        raise Problem("bind-rejected", f"`{field}` must decrypt to a JSON object.") from None


def _grant(sandbox: Sandbox, body: BindRequest) -> Grant:
    if body.pod_uid != sandbox.pod_uid:
        raise Problem(
            "wrong-pod-uid",
            "`pod_uid` names a different pod. Get it from `bind-pubkey` on this host.",
        )
    if body.coord_boot_id != sandbox.boot_id:
        raise Problem(
            "stale-coord-boot-id",
            "`coord_boot_id` is stale because the sandbox's services restarted. "
            "Request `bind-pubkey` again.",
        )
    grant = sandbox.parent.grants.get(body.bind_token)
    here = (sandbox.id, sandbox.pod_uid, sandbox.boot_id)
    if grant is None or (grant.sandbox_id, grant.pod_uid, grant.boot_id) != here:
        raise Problem("bind-rejected", "`bind_token` wasn't issued for this sandbox, pod and boot.")
    if (body.key_assertion or None) != grant.key_assertion:
        raise Problem(
            "bind-rejected", "`key_assertion` must be the one that came with `bind_token`."
        )
    opened = _unseal(sandbox, "ciphertext", body.ciphertext, "pine.bind.v1")
    if opened.get("broker_grant") != grant.broker_grant:
        raise Problem(
            "bind-rejected",
            "`ciphertext` must contain the `broker_grant` that came with `bind_token`.",
        )
    key = opened.get("computer_key_current")
    whole = isinstance(key, dict) and type(key.get("version")) is int and key.get("bytes")
    if grant.key and not whole:
        raise Problem(
            "bind-rejected",
            "`ciphertext` must contain `computer_key_current`, as `{version, bytes}`.",
        )
    return grant


def _challenge_id(sandbox: Sandbox, snapshot: Snapshot) -> str:
    return ids.derived("chal", sandbox.boot_id, snapshot.id)


def _challenge(
    sandbox: Sandbox, grant: Grant, snapshot: Snapshot, key: CaptureKey
) -> RestoreChallenge:
    from mock_computer.runtime import sealing

    public = from_base64url(key.public)
    fingerprint = hashlib.sha256(public).hexdigest()
    context = (grant.parent.id, _COMPONENT, snapshot.id, snapshot.attach_epoch, key.generation)
    info = "|".join(map(str, ("pine.state.component.v2", *context, fingerprint)))
    sealed = sealing.seal(bytes.fromhex(snapshot.secret), public, info)
    component = SealedComponent(
        component=_COMPONENT,
        id=snapshot.id,
        attach_epoch=snapshot.attach_epoch,
        recipient_key_version=key.generation,
        pk_fingerprint=fingerprint,
        hpke_enc=to_base64url(sealed[: sealing.ENCAPSULATION]),
        hpke_sealed_s=to_base64url(sealed[sealing.ENCAPSULATION :]),
    )
    return RestoreChallenge(
        challenge_id=_challenge_id(sandbox, snapshot),
        generation=grant.revision,
        components=[component],
    )


def _check_restore(sandbox: Sandbox, snapshot: Snapshot | None, sealed: str) -> None:
    opened = _unseal(sandbox, "restore_secrets", sealed, "pine.bind.restore.v1")
    if not (snapshot and snapshot.key) or opened.get("challenge_id") != _challenge_id(
        sandbox, snapshot
    ):
        detail = "There is no restore challenge with this id. Bind again without `restore_secrets`."
        raise Problem("bind-restore-no-challenge", detail)
    secrets = opened.get("secrets")
    expected = to_base64url(bytes.fromhex(snapshot.secret))
    if not isinstance(secrets, dict) or secrets.get(_COMPONENT) != expected:
        raise Problem(
            "bind-rejected",
            "The restore secret doesn't match the challenge. Check your capture key.",
        )


@routes.add("GET /bind-pubkey", "bind.pubkey")
async def pod_key(call: Call) -> PodKey:
    from mock_computer.runtime import sealing

    sandbox = call.sandbox
    return PodKey(
        pod_uid=sandbox.pod_uid,
        coord_boot_id=sandbox.boot_id,
        ephem_pub_x25519=to_base64url(sealing.public_key(bytes.fromhex(sandbox.pod_key))),
        fetched_at=real_now() // SECOND,
    )


@routes.add("POST /bind", "bind")
async def bind(call: Call, body: BindRequest) -> BindAnswer:
    """Returns the Computer's token. If it has saved state, returns a restore challenge first."""
    sandbox = call.sandbox
    grant = _grant(sandbox, body)
    computer = grant.parent
    if sandbox.computer_id not in (None, computer.id):
        detail = "Another Computer is already bound to this sandbox. Create a new sandbox."
        raise Problem("already-bound-different-cid", detail)
    if sandbox.token is None:
        if computer.deleted or grant.revision != computer.revision:
            raise Problem(
                "bind-rejected",
                "A later attach has replaced this `bind_token`. Request new attach credentials.",
            )
        snapshot = computer.snapshot
        if body.restore_secrets:
            _check_restore(sandbox, snapshot, body.restore_secrets)
        elif snapshot and snapshot.key:
            return {"restore_challenge": _challenge(sandbox, grant, snapshot, snapshot.key)}
    token = sandbox.token or ids.random("ct_")
    if grant.revision > sandbox.attach_epoch:
        sandbox.bind(computer, token, grant)
    mode: Persistence = "ephemeral" if sandbox.ephemeral else "persistent"
    return BindAnswer(computer_token=token, epoch=sandbox.attach_epoch, persistence_mode=mode)

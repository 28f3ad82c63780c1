"""The bind handshake and the restore, with real sealing on both sides."""

import json
import time

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from tests.support import CUT, admin, ok, problem
from tests.support.sdk import Computer, Handshake, Sdk, decode, encode


@pytest.fixture
def sdk(project):
    return Sdk(project)


@pytest.fixture
def handshake(sdk):
    return Handshake(Computer(sdk), sdk.provision())


@pytest.fixture
def restoring(sdk):
    """A handshake of a Computer that has a saved state."""
    computer = sdk.create()
    computer.sandbox.stop()
    return Handshake(computer, sdk.provision())


def test_a_first_bind_takes_one_round(handshake):
    assert len(decode(handshake.pod["ephem_pub_x25519"])) == 32
    assert type(handshake.pod["fetched_at"]) is int
    assert handshake.pod["fetched_at"] == pytest.approx(time.time(), abs=30)

    answer = ok(handshake.bind(), 200)
    token = answer.pop("computer_token")
    assert token.startswith("ct_")
    assert answer == {"epoch": 1, "persistence_mode": "persistent"}
    assert ok(handshake.sandbox.data("GET", "/sessions", token)) == {"sessions": []}


def test_a_lost_bind_is_resent_for_the_same_token(project, handshake):
    project.fault("bind", "lose_response")
    with pytest.raises(CUT):
        handshake.bind()
    assert ok(handshake.bind()) == ok(handshake.bind())


def test_a_readiness_signal_can_be_staged(project, handshake):
    project.fault("bind", "error", problem="sandbox-not-ready")
    problem(handshake.bind(), 503, "sandbox-not-ready")
    assert ok(handshake.bind())["epoch"] == 1


def test_an_ephemeral_computer_needs_no_key_and_saves_nothing(sdk):
    computer = Computer(sdk, ephemeral=True)
    assert computer.start()["persistence_mode"] == "ephemeral"
    problem(computer.call("POST", "/v1/coord/capture"), 503, "capture-not-enabled")
    computer.sandbox.stop()
    computer.start()
    assert computer.challenge is None
    problem(computer.call("GET", "/state"), 404, "no-snapshot")


UNOPENED, REJECTED = (400, "hpke-decrypt-failed"), (401, "bind-rejected")
MISTAKES = {
    "pod": ("pod_uid", lambda h: "another", (409, "wrong-pod-uid")),
    "boot": ("coord_boot_id", lambda h: "another", (409, "stale-coord-boot-id")),
    "token": ("bind_token", lambda h: "bt_made_up", REJECTED),
    "assertion": ("key_assertion", lambda h: "ka_made_up", REJECTED),
    "no assertion": ("key_assertion", lambda h: None, REJECTED),
    "grant": ("ciphertext", lambda h: h.seal(h.plain | {"broker_grant": "other"}), REJECTED),
    "no key": ("ciphertext", lambda h: h.seal(h.plain | {"computer_key_current": 1}), REJECTED),
    "no object": ("ciphertext", lambda h: h.seal([h.plain]), REJECTED),
    "info": ("ciphertext", lambda h: h.seal(h.plain, "pine.bind.v2"), UNOPENED),
    "unsealed": ("ciphertext", lambda h: encode(json.dumps(h.plain).encode()), UNOPENED),
    "clipped": ("ciphertext", lambda h: encode(decode(h.ciphertext)[:-1]), UNOPENED),
    "tiny": ("ciphertext", lambda h: "AA", UNOPENED),
    "zeros": ("ciphertext", lambda h: encode(bytes(64)), UNOPENED),
    "padded": ("ciphertext", lambda h: h.ciphertext + "=", UNOPENED),
    "not base64": ("ciphertext", lambda h: "é!", UNOPENED),
    "missing": ("ciphertext", lambda h: None, (400, "invalid-field")),
}


@pytest.mark.parametrize(("field", "value", "refused"), MISTAKES.values(), ids=MISTAKES)
def test_a_wrong_bind_is_refused_and_spoils_nothing(handshake, field, value, refused):
    problem(handshake.bind(**{field: value(handshake)}), *refused)
    assert "computer_token" in ok(handshake.bind())


def test_a_grant_is_for_one_sandbox(sdk, handshake):
    other = Handshake(Computer(sdk), sdk.provision())
    other.grant, other.ciphertext = handshake.grant, other.seal(handshake.plain)
    problem(other.bind(), *REJECTED)


def test_a_later_attach_supersedes_an_unused_grant(sdk, handshake):
    later = Handshake(handshake.computer, sdk.provision())
    problem(handshake.bind(), *REJECTED)
    assert ok(later.bind())["epoch"] == 2


def test_a_sandbox_takes_one_computer(sdk, handshake):
    ok(handshake.bind())
    second = Handshake(Computer(sdk), handshake.sandbox)
    problem(second.bind(), 409, "already-bound-different-cid")


def test_a_restart_needs_a_new_handshake(project, handshake):
    project.incident("restart_services", sandbox_id=handshake.sandbox.id)
    problem(handshake.bind(), 409, "stale-coord-boot-id")
    fresh = Handshake(handshake.computer, handshake.sandbox)
    assert fresh.pod["ephem_pub_x25519"] != handshake.pod["ephem_pub_x25519"]
    assert "computer_token" in ok(fresh.bind())


def test_a_saved_computer_binds_in_two_rounds(restoring):
    first = ok(restoring.bind(), 200)
    assert set(first) == {"restore_challenge"}
    challenge = first["restore_challenge"]
    (component,) = challenge["components"]
    assert type(challenge["generation"]) is int
    assert (component["component"], component["attach_epoch"]) == ("live", 1)
    assert len(decode(component["hpke_enc"])) == len(restoring.computer.unseal(component)) == 32

    secrets = restoring.restore(challenge)
    second = ok(restoring.bind(restore_secrets=secrets), 200)
    assert second["epoch"] == 2
    assert ok(restoring.bind(restore_secrets=secrets)) == second
    state = ok(restoring.sandbox.data("GET", "/state", second["computer_token"]))
    assert state["snapshot_id"] == component["id"]


@pytest.mark.parametrize(
    ("changes", "refused"),
    [
        ({"secrets": {"live": encode(bytes(32))}}, REJECTED),
        ({"secrets": {}}, REJECTED),
        ({"secrets": "live"}, REJECTED),
        ({"challenge_id": "another"}, (409, "bind-restore-no-challenge")),
    ],
)
def test_a_wrong_restore_is_refused_and_spoils_nothing(restoring, changes, refused):
    challenge = ok(restoring.bind())["restore_challenge"]
    problem(restoring.bind(restore_secrets=restoring.restore(challenge, **changes)), *refused)
    assert "computer_token" in ok(restoring.bind(restore_secrets=restoring.restore(challenge)))


def test_restore_secrets_have_their_own_info(restoring):
    problem(restoring.bind(restore_secrets=restoring.seal({"secrets": {}})), *UNOPENED)


def test_without_a_saved_state_there_is_no_challenge_to_meet(handshake):
    secrets = handshake.restore({"challenge_id": "any", "components": []})
    problem(handshake.bind(restore_secrets=secrets), 409, "bind-restore-no-challenge")


def test_the_secret_is_sealed_to_the_key_that_was_current_at_the_save(sdk):
    computer = sdk.create()
    computer.keys[2] = X25519PrivateKey.generate()
    versions = []
    for _ in range(2):
        computer.sandbox.stop()
        computer.start()
        versions.append(computer.challenge["components"][0]["recipient_key_version"])
    assert versions == [1, 2]


def test_the_first_computer_skips_the_challenge_until_it_has_a_key(project, sdk):
    ok(project.http.post("/v1/coord/capture"))
    computer = Computer(sdk, ok(admin(project, "GET"))["computer"]["id"])
    computer.revision = ok(sdk.portal("GET", f"/computers/{computer.id}"))["binding_revision"]
    computer.start()
    assert computer.challenge is None

    computer.sandbox.stop()
    computer.start()
    assert computer.challenge["components"]


def test_the_journal_has_the_handshake_without_its_credentials(project, sdk):
    handshake = Handshake(Computer(sdk), sdk.provision(env={"PASSWORD": "hunter2"}))
    ok(handshake.bind())
    journal = project.journal()
    assert [(entry["operation"], entry["status"]) for entry in journal] == [
        ("portal.control_token", 200),
        ("sandboxes.create", 202),
        ("bind.pubkey", 200),
        ("computers.attach", 200),
        ("bind", 200),
    ]
    grant = handshake.grant
    for hidden in ("hunter2", handshake.ciphertext, grant["bind_token"], grant["key_assertion"]):
        assert hidden not in json.dumps(journal)

"""Creates a Computer, binds it, has it do one turn and stops it, as Pine's SDKs do."""

import base64
import json
import os
import time

from session import Session
from wire import Failure, Http


def uuid7():
    text = f"{time.time_ns() // 10**6:012x}{os.urandom(10).hex()}"
    return f"{text[:8]}-{text[8:12]}-7{text[13:16]}-8{text[17:20]}-{text[20:]}"


def seal(pod, value):
    from cryptography.hazmat.primitives import hpke
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

    suite = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
    key = X25519PublicKey.from_public_bytes(base64.urlsafe_b64decode(pod["ephem_pub_x25519"] + "="))
    info = f"pine.bind.v1|{pod['pod_uid']}|{pod['coord_boot_id']}"
    sealed = suite.encrypt(json.dumps(value).encode(), key, info=info.encode())
    return base64.urlsafe_b64encode(sealed).decode().rstrip("=")


class Owner(Session):
    def __init__(self):
        super().__init__()
        self.portal = Http(os.environ["PINE_SANDBOX_API_KEY"])
        self.order = {"timeout": 1800, "create_id": uuid7()}
        self.control = self.sandbox = None

    def main(self):
        self.sign_in()
        try:
            self.provision()
            self.work()
        finally:
            self.release()

    def sign_in(self):
        self.control = Http(self.portal.call("POST", "/v1/control-token")["token"])

    def provision(self):
        """The same `create_id` names the same sandbox, so this is safe to repeat."""
        self.sandbox = self.control.call("POST", "/computer-sandboxes", self.order)["id"]

    def work(self):
        self.bind()
        self.create()
        result = self.turn("Find this week's customer report.")
        self.collect()
        print(result["summary"])

    def bind(self):
        host = f"{self.sandbox}.computer.{os.environ['PINE_SANDBOX_ENDPOINT']}"
        unbound = Http("", host)
        pod = unbound.call("GET", "/v1/coord/bind-pubkey")
        boot = {name: pod[name] for name in ("pod_uid", "coord_boot_id")}
        wanted = {"expected_binding_revision": 0, "persistence_mode": "ephemeral"}
        grant = self.portal.call(
            "POST",
            f"/v1/computers/{uuid7()}/attach-credentials",
            boot | wanted | {"sandbox_id": self.sandbox},
            {"Idempotency-Key": f"attach-{os.urandom(32).hex()}"},
        )
        ciphertext = seal(pod, {"broker_grant": grant["broker_grant"]})
        body = boot | {"ciphertext": ciphertext, "bind_token": grant["bind_token"]}
        self.http = Http(unbound.call("POST", "/v1/coord/bind", body)["computer_token"], host)

    def release(self):
        """Its sessions end with it. If it won't stop, it is deleted."""
        if not self.sandbox:
            self.provision()  # an order that got no answer may have been filled
        try:
            self.end("POST", "/stop", {"id": uuid7()})
        except Failure:
            self.end("DELETE")

    def end(self, method, action="", body=None):
        try:
            self.control.call(method, f"/sandboxes/{self.sandbox}{action}", body)
        except Failure as failure:
            if failure.status != 404:
                raise

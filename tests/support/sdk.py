"""A small stand-in for Pine's SDKs. It shares no code with the server, its sealing least of all."""

import base64
import hashlib
import json
import os
import socket
import uuid
from urllib.parse import quote

import httpx
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from tests.support import bearer, ok

SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text):
    assert "=" not in text
    return base64.urlsafe_b64decode(text + "==")


def uuid7():
    text = str(uuid.uuid4())
    return f"{text[:14]}7{text[15:]}"


def refusal(response, status):
    """The `code` of a response that must be the control plane's kind of error."""
    assert (response.status_code, set(response.json())) == (status, {"code", "message"})
    return response.json()["code"]


def raw_request(project, head, body=b""):
    """A socket on which a request has begun, for what a well-behaved client won't do."""
    url = httpx.URL(project.url)
    connection = socket.create_connection((url.host, url.port), timeout=10)
    connection.sendall(head.replace("\n", "\r\n").encode() + b"\r\n\r\n" + body)
    return connection


class Sdk:
    """Names hosts in the `Host` header, or in the URL when given a client with a proxy."""

    def __init__(self, project, proxied=None):
        self.project, self._proxied = project, proxied
        self.zone = f"pine.{'lvh.me' if proxied else 'localhost'}:{httpx.URL(project.url).port}"
        self.api_key = project.api_key
        self._control_token = None

    def send(self, method, url, token=None, headers=None, **arguments):
        url, headers = httpx.URL(url), (bearer(token) if token else {}) | (headers or {})
        if not self._proxied:
            headers["Host"] = url.netloc.decode()
            url = httpx.URL(self.project.url).copy_with(raw_path=url.raw_path)
        request = httpx.Request(method, url, headers=headers, **arguments)
        return (self._proxied or self.project.http).send(request)

    def portal(self, method, path, **arguments):
        return self.send(method, f"http://api.{self.zone}/v1{path}", self.api_key, **arguments)

    def control(self, method, path, **arguments):
        if not self._control_token:
            self._control_token = ok(self.portal("POST", "/control-token"), 200)["token"]
        return self.send(method, f"http://api.{self.zone}{path}", self._control_token, **arguments)

    def provision(self, **body):
        return Sandbox(self, ok(self.control("POST", "/computer-sandboxes", json=body), 202))

    def create(self, *, ephemeral=False, **body):
        """A new Computer, bound to a new sandbox."""
        computer = Computer(self, ephemeral=ephemeral)
        computer.start(**body)
        return computer


class Sandbox:
    def __init__(self, sdk, info):
        self.sdk, self.info, self.id = sdk, info, info["id"]
        self.url = f"http://{self.id}.computer.{sdk.zone}"

    def data(self, method, path, token=None, **arguments):
        return self.sdk.send(method, self.url + path, token, **arguments)

    def control(self, method, path="", **arguments):
        return self.sdk.control(method, f"/sandboxes/{self.id}{path}", **arguments)

    def read(self):
        return ok(self.control("GET"), 200)

    def stop(self):
        ok(self.control("POST", "/stop", json={"id": uuid7()}), 202)


class Computer:
    def __init__(self, sdk, computer_id=None, *, ephemeral=False, revision=0):
        self.sdk, self.id, self.revision = sdk, computer_id or uuid7(), revision
        self.keys = {} if ephemeral else {1: X25519PrivateKey.generate()}  # by generation
        self.sandbox = self.token = self.challenge = None

    def start(self, **body):
        handshake = Handshake(self, self.sdk.provision(**body))
        answer = ok(handshake.bind(), 200)
        if challenge := answer.get("restore_challenge"):
            answer = ok(handshake.bind(restore_secrets=handshake.restore(challenge)), 200)
        self.sandbox, self.challenge = handshake.sandbox, challenge
        self.token = answer["computer_token"]
        return answer

    def attach(self, sandbox_id="sbx-1", pod=None, headers=None, **changes):
        pod = pod or {"pod_uid": "pod", "coord_boot_id": "boot"}
        body = {name: pod[name] for name in ("pod_uid", "coord_boot_id")}
        body |= {"sandbox_id": sandbox_id, "expected_binding_revision": self.revision}
        if self.keys:
            public = self.keys[max(self.keys)].public_key().public_bytes_raw()
            body |= {"pk_computer": encode(public), "key_generation": max(self.keys)}
        else:
            body["persistence_mode"] = "ephemeral"
        path = f"/computers/{self.id}/attach-credentials"
        response = self.sdk.portal("POST", path, json=body | changes, headers=headers)
        if response.is_success:
            self.revision = response.json()["binding_revision"]
        return response

    def unseal(self, component):
        key = self.keys[component["recipient_key_version"]]
        fingerprint = hashlib.sha256(key.public_key().public_bytes_raw()).hexdigest()
        assert component["pk_fingerprint"] == fingerprint
        info = (
            "pine.state.component.v2|{0}|{component}|{id}|{attach_epoch}"
            "|{recipient_key_version}|{pk_fingerprint}".format(self.id, **component)
        )
        sealed = decode(component["hpke_enc"]) + decode(component["hpke_sealed_s"])
        return SUITE.decrypt(sealed, key, info=info.encode())

    def call(self, method, path, token=None, **arguments):
        return self.sandbox.data(method, path, token or self.token, **arguments)

    def session(self, name="main"):
        """A new session's token."""
        return ok(self.call("POST", "/sessions", json={"name": name}), 201)["session"]["token"]

    def agent(self, action, **body):
        return ok(self.call("POST", f"/v2/sessions/main/agent/{action}", json=body))

    def wait(self, turn):
        path = f"/v2/sessions/main/agent/turns/{turn['turn_id']}?wait_seconds=10"
        return ok(self.call("GET", path), 200)

    def sh(self, command):
        response = self.call("POST", "/sessions/main/exec", json={"command": command})
        assert response.status_code == 200, response.text
        lines = (line for line in response.text.splitlines() if line.startswith("data: "))
        events = [json.loads(line.removeprefix("data: ")) for line in lines]
        assert events[-1]["type"] == "execution_complete", events
        return "\n".join(event["text"] for event in events if event["type"] == "stdout")


class Handshake:
    """Reads the pod's key and gets the portal's grant. `bind` is the step that remains."""

    def __init__(self, computer, sandbox):
        self.computer, self.sandbox = computer, sandbox
        self.pod = ok(sandbox.data("GET", "/v1/coord/bind-pubkey"), 200)
        headers = {"Idempotency-Key": f"attach-{os.urandom(32).hex()}"}
        self.grant = ok(computer.attach(sandbox.id, self.pod, headers), 200)
        self.plain = {"broker_grant": self.grant["broker_grant"]}
        if computer.keys:
            self.plain["computer_key_current"] = {"version": 1, "bytes": encode(os.urandom(32))}
            self.plain["computer_key_for_restore"] = None
        self.ciphertext = self.seal(self.plain)

    def seal(self, value, purpose="pine.bind.v1"):
        key = X25519PublicKey.from_public_bytes(decode(self.pod["ephem_pub_x25519"]))
        info = f"{purpose}|{self.pod['pod_uid']}|{self.pod['coord_boot_id']}"
        return encode(SUITE.encrypt(json.dumps(value).encode(), key, info=info.encode()))

    def restore(self, challenge, **changes):
        secrets = {c["component"]: encode(self.computer.unseal(c)) for c in challenge["components"]}
        plain = {"challenge_id": challenge["challenge_id"], "secrets": secrets} | changes
        return self.seal(plain, "pine.bind.restore.v1")

    def bind(self, **changes):
        body = {name: self.pod[name] for name in ("pod_uid", "coord_boot_id")}
        body |= {"ciphertext": self.ciphertext, "bind_token": self.grant["bind_token"]}
        if "key_assertion" in self.grant:
            body["key_assertion"] = self.grant["key_assertion"]
        return self.sandbox.data("POST", "/v1/coord/bind", json=body | changes)


class Store:
    """A Computer's artifact store, through a fresh token."""

    def __init__(self, computer, **body):
        self.sdk = computer.sdk
        path = f"/computers/{computer.id}/artifacts/token"
        self.grant = ok(self.sdk.portal("POST", path, json=body or None), 200)
        self.prefix = self.grant["prefix"]
        self.objects = f"/storage/v1/b/{self.grant['bucket']}/o"

    def call(self, method, path, **arguments):
        url = self.grant["endpoint"] + path
        return self.sdk.send(method, url, self.grant["access_token"], **arguments)

    def segment(self, path, prefix=None):
        return quote((prefix or self.prefix) + path, safe="")

    def begin(self, path, size, **body):
        headers = {} if size is None else {"X-Upload-Content-Length": str(size)}
        return self.call(
            "POST",
            f"/upload{self.objects}?uploadType=resumable&name={self.segment(path)}",
            headers=headers,
            json={"name": self.prefix + path, **body},
        )

    def location(self, path, size, **body):
        response = self.begin(path, size, **body)
        ok(response)
        return httpx.URL(self.grant["endpoint"]).join(response.headers["location"])

    def put(self, location, span=None, content=b""):
        headers = {"Content-Range": f"bytes {span}"} if span else {}
        return self.sdk.send("PUT", location, headers=headers, content=content)

    def upload(self, path, content=b"x", **body):
        span = f"0-{len(content) - 1}/{len(content)}" if content else None
        return ok(self.put(self.location(path, len(content), **body), span, content))

    def read(self, path, headers=None, prefix=None, **query):
        url = f"{self.objects}/{self.segment(path, prefix)}"
        return self.call("GET", url, params={"alt": "media", **query}, headers=headers)

    def list(self, prefix="", **query):
        return self.call("GET", self.objects, params={"prefix": self.prefix + prefix, **query})

    def delete(self, path, prefix=None):
        return self.call("DELETE", f"{self.objects}/{self.segment(path, prefix)}")

    def copy(self, source, target, prefix=None):
        to = f"b/{self.grant['bucket']}/o/{self.segment(target)}"
        url = f"{self.objects}/{self.segment(source, prefix)}/rewriteTo/{to}"
        return self.call("POST", url, json={})

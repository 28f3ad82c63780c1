"""A server process on a data directory, with clients that follow it from start to start."""

import signal
from contextlib import ExitStack

import httpx

from tests.support import admin, bearer, ok, serving


class Server(ExitStack):
    serving = staticmethod(serving)

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._clients = []

    def start(self, *flags):
        self.process = self.enter_context(
            self.serving("--quiet", "--data-dir", self.folder, *flags)
        )
        for client in self._clients:
            client.base_url = self.process.url
        return self

    def end(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.wait(10)

    def restart(self, how=signal.SIGKILL):
        self.end(how)
        self.start()

    def client(self, token):
        options = {"headers": bearer(token), "trust_env": False, "verify": False, "timeout": 20}
        self._clients.append(self.enter_context(httpx.Client(base_url=self.process.url, **options)))
        return self._clients[-1]

    def project(self, **options):
        return Project(self, ok(self.client("none").post("/__mock/projects", json=options)))


class Project:
    def __init__(self, server, info):
        self.id, self.computer = info["id"], info["computer"]
        self.http = server.client(self.computer["token"])
        self.portal = server.client(info["api_key"])

    def add_scenario(self, name, text):
        ok(admin(self, "PUT", f"/scenarios/{name}", content=text))

    def advance(self, by):
        return ok(admin(self, "POST", "/clock/advance", json={"by": by}))["now"]


class Store:
    """The artifact store of a project's first Computer."""

    def __init__(self, server, project):
        grant = ok(project.portal.post(f"/v1/computers/{project.computer['id']}/artifacts/token"))
        self.http = server.client(grant["access_token"])
        self.prefix = grant["prefix"]
        self.objects = f"/storage/v1/b/{grant['bucket']}/o"

    def start_upload(self, name):
        params = {"uploadType": "resumable", "name": self.prefix + name}
        response = self.http.post(f"/upload{self.objects}", params=params)
        ok(response)
        return httpx.URL(response.headers["location"]).raw_path.decode()

    def put(self, name, content):
        return ok(self.http.put(self.start_upload(name), content=content))

    def path(self, name):
        return f"{self.objects}/{(self.prefix + name).replace('/', '%2F')}?alt=media"

    def listing(self):
        return ok(self.http.get(self.objects, params={"prefix": self.prefix}))["items"]

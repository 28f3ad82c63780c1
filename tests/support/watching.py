"""Reads the inspector's private routes, the way the page does."""

from tests.support import ok


def overview(http, **place):
    return ok(http.get("/__mock/internal/overview", params=place))


class Watcher:
    """Of the latest session of a name, or else of the project. It stays with what it found."""

    def __init__(self, project, name="", project_id=None):
        self.project, self.http = project, project.http
        self.place = overview(self.http, project=project_id or project.id, name=name)["place"]
        assert self.place["history"] and bool(self.place["session"]) == bool(name)
        self.history_path = self.path = f"/__mock/internal/histories/{self.place['history']}"
        if name:
            self.path += f"/sessions/{self.place['session']}"
        self.cursor = {}

    def get(self, path, /, **params):
        return self.http.get(f"{self.path}/{path}", params=params)

    def post(self, action, **body):
        return self.http.post(f"{self.path}/{action}", json=body)

    def news(self):
        self.http.post(f"/__mock/projects/{self.project.id}/clock/advance", json={"by": 0})
        page = ok(self.get("feed", **self.cursor))
        self.cursor = page["cursor"]
        return page

    def everything(self):
        self.cursor = {}
        return self.news()

    def turn(self):
        return self.news()["session"]["turn"]

    def status(self):
        return ok(self.http.get(f"{self.history_path}/status"))

    def request(self, seq):
        return ok(self.http.get(f"{self.history_path}/requests/{seq}"))

    def last_request(self):
        return self.request(self.everything()["requests"][-1]["seq"])

    def marks(self):
        return [(mark["subject"], mark["label"]) for mark in self.everything()["marks"]]

    def repeats(self):
        runs = self.everything()["requests"][-1]["repeats"]
        return [(run["why"], run["first"], run["last"], run["count"]) for run in runs]

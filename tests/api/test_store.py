"""The Computer's artifact store: tokens, the storage operations and public links."""

import json
import random
import time
from datetime import datetime

import httpx
import pytest

from tests.support import CUT, admin, eventually, ok, problem
from tests.support.sdk import Computer, Sdk, Store, raw_request, uuid7

LARGE = random.Random(1).randbytes(700_000)


@pytest.fixture
def computer(project):
    return Sdk(project).create()


@pytest.fixture
def store(computer):
    return Store(computer)


def message(response, status):
    """The message of a response that must be the store's kind of error."""
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def kept(response):
    assert (response.status_code, "location" in response.headers) == (308, False), response.text
    last = response.headers.get("range", "bytes=0--1").removeprefix("bytes=0-")
    return int(last) + 1


def paths(store, listing):
    names = [item["name"] for item in listing["items"]] + listing["prefixes"]
    return sorted(name.removeprefix(store.prefix) for name in names)


def link(computer, path, **fields):
    return computer.call("POST", "/v1/artifacts/links", json={"path": path, **fields})


def half_sent(project, store, location):
    """A connection whose upload of 6 bytes hangs after `abc`."""
    head = f"PUT {location.raw_path.decode()} HTTP/1.1\nHost: localhost\nContent-Length: 6"
    connection = raw_request(project, f"{head}\nContent-Range: bytes 0-5/6", b"abc")
    eventually(lambda: kept(store.put(location, "*/6")) == 3)
    return connection


def test_a_token_has_every_field(computer, store):
    store.upload("a", b"12345")
    grant = Store(computer).grant
    assert datetime.fromisoformat(grant["expires_at"]).timestamp() > time.time() + 600
    assert grant["prefix"].endswith("/") and grant["endpoint"].startswith("http://")
    assert (grant["writable"], grant["used_bytes"], grant["copy_from"]) == (True, 5, {})
    assert type(grant["limit_bytes"]) is int


def test_a_token_is_only_for_known_computers(computer):
    portal = computer.sdk.portal
    problem(portal("POST", f"/computers/{uuid7()}/artifacts/token"), 404, "not-found")
    copying = {"copy_from": [uuid7()]}
    refused = portal("POST", f"/computers/{computer.id}/artifacts/token", json=copying)
    problem(refused, 404, "not-found")


@pytest.mark.parametrize("path", ["a.txt", "q 1/50%+?#&.csv", "é/日本", "a%2Fb", "x" * 900])
@pytest.mark.parametrize("content", [b"", LARGE], ids=["empty", "large"])
def test_a_file_comes_back_as_it_went(store, path, content):
    saved = store.upload(path, content, contentType="text/csv", metadata={"pine-note": "Hi"})
    assert (saved["name"], saved["size"]) == (store.prefix + path, str(len(content)))
    assert (saved["contentType"], saved["metadata"]) == ("text/csv", {"pine-note": "Hi"})
    assert saved["updated"].startswith("2026-01-01T00:00:00")
    assert ok(store.list())["items"] == [saved]

    response = store.read(path)
    assert (response.content, response.headers["content-type"]) == (content, "text/csv")
    assert response.headers["content-length"] == str(len(content))
    ok(store.delete(path))
    message(store.read(path), 404)
    message(store.delete(path), 404)


@pytest.mark.parametrize("path", ["", "/a", "a/", "a//b", "../a", "a/.", "a\n", "\x85", "é" * 451])
def test_a_bad_path_is_refused(store, path):
    assert "`path`" in message(store.begin(path, 1), 400)
    store.upload("source")
    assert "`path`" in message(store.copy("source", path), 400)


def test_a_path_that_is_not_utf8_is_refused(store):
    start = f"/upload{store.objects}?uploadType=resumable&name={store.segment('a')}%FF"
    assert "UTF-8" in message(store.call("POST", start), 400)
    assert "UTF-8" in message(store.call("GET", f"{store.objects}/{store.segment('a')}%FF"), 400)


def test_an_upload_goes_in_pieces_and_shows_only_when_whole(store):
    store.upload("a", b"old")
    location = store.location("a", 9)
    assert kept(store.put(location, "*/9")) == 0
    assert kept(store.put(location, "0-3/9", b"0123")) == 4
    assert kept(store.put(location, "2-5/9", b"2345")) == kept(store.put(location, "*/9")) == 6
    assert store.read("a").content == b"old"

    saved = ok(store.put(location, "6-8/9", b"678"))
    assert store.read("a").content == b"012345678"
    assert ok(store.put(location, "*/9")) == ok(store.put(location, "6-8/9", b"xxx")) == saved
    assert store.read("a").content == b"012345678"


def test_an_upload_of_unknown_size(store):
    location = store.location("pieces", None)
    assert kept(store.put(location, "0-2/*", b"abc")) == 3
    assert "at least" in message(store.put(location, "*/2"), 400)
    assert ok(store.put(location, "*/3"))["size"] == "3"
    assert ok(store.put(store.location("whole", None), content=iter([b"ab", b"cd"])))["size"] == "4"


@pytest.mark.parametrize(
    ("span", "content"),
    [
        ("1-2/6", b"bc"),
        ("0-2/7", b"abc"),
        ("2-0/6", b""),
        ("0-9/6", b"abc"),
        ("0-1/6", b"abc"),
        ("soon", b"abc"),
        (None, b"1234567"),
    ],
)
def test_a_wrong_range_is_refused_and_spoils_nothing(store, span, content):
    location = store.location("a", 6)
    assert "`Content-Range`" in message(store.put(location, span, content), 400)
    ok(store.put(location, "0-5/6", b"012345"))
    assert store.read("a").content == b"012345"


def test_a_cut_upload_resumes_from_what_arrived(project, store):
    location = store.location("a", 6)
    half_sent(project, store, location).close()
    ok(store.put(location, "3-5/6", b"def"))
    assert store.read("a").content == b"abcdef"


def test_a_resumed_upload_wins_over_the_request_that_hung(project, store):
    location = store.location("a", 6)
    with half_sent(project, store, location) as hung:
        ok(store.put(location, "3-5/6", b"def"))
        hung.sendall(b"xyz")
        assert hung.recv(4096).startswith(b"HTTP/1.1 412 ")
    assert store.read("a").content == b"abcdef"


@pytest.mark.parametrize("what", ["computer", "project"])
def test_an_upload_ends_when_its_owner_is_deleted(project, computer, store, what):
    location = store.location("a", 6)
    with half_sent(project, store, location) as hung:
        if what == "computer":
            ok(computer.sdk.portal("DELETE", f"/computers/{computer.id}"))
        else:
            ok(admin(project, "POST", "/reset"))
        hung.sendall(b"def")
        assert hung.recv(4096).startswith(b"HTTP/1.1 404 ")
    message(store.put(location, "*/6"), 404)
    message(store.list(), 401)


def test_an_upload_whose_answer_was_lost_is_found_by_asking(project, store):
    location = store.location("a", len(LARGE))
    project.fault("store.upload", "lose_response")
    with pytest.raises(CUT):
        store.put(location, f"0-{len(LARGE) - 1}/{len(LARGE)}", LARGE)
    assert ok(store.put(location, f"*/{len(LARGE)}"))["size"] == str(len(LARGE))

    journal = project.journal(operation="store.*")
    assert [(entry["operation"], entry["outcome"]) for entry in journal] == [
        ("store.token", "answered"),
        ("store.start_upload", "answered"),
        ("store.upload", "lost"),
        ("store.upload", "answered"),
    ]
    assert location.params["upload_id"] not in json.dumps(journal)


def test_a_cut_download_resumes_unless_the_file_was_replaced(project, store):
    store.upload("a", LARGE)
    pinned = {"ifGenerationMatch": store.read("a").headers["x-goog-generation"]}
    project.fault("store.read", "truncate", after_bytes=1000)
    with pytest.raises(CUT):
        store.read("a")

    rest = store.read("a", {"Range": "bytes=1000-"}, **pinned)
    assert (rest.status_code, rest.content) == (206, LARGE[1000:])
    assert rest.headers["content-range"] == "bytes 1000-699999/700000"

    store.upload("a", LARGE)
    message(store.read("a", {"Range": "bytes=1000-"}, **pinned), 412)


@pytest.mark.parametrize(
    ("content", "wanted", "status", "told", "part"),
    [
        (b"abcde", "bytes=0-0", 206, "bytes 0-0/5", b"a"),
        (b"abcde", "Bytes=3-99", 206, "bytes 3-4/5", b"de"),
        (b"abcde", "bytes=-2", 206, "bytes 3-4/5", b"de"),
        (b"abcde", "bytes=-99", 206, "bytes 0-4/5", b"abcde"),
        (b"abcde", "bytes=5-", 416, "bytes */5", None),
        (b"abcde", "bytes=-0", 416, "bytes */5", None),
        (b"abcde", "bytes=3-1", 416, "bytes */5", None),
        (b"abcde", "bytes=-", 200, None, b"abcde"),
        (b"abcde", "bytes=0-1,3-4", 200, None, b"abcde"),
        (b"", "bytes=-2", 200, None, b""),
        (b"", "bytes=0-", 416, "bytes */0", None),
    ],
)
def test_a_range_gets_its_part_or_the_size(store, content, wanted, status, told, part):
    store.upload("a", content)
    answer = store.read("a", {"Range": wanted})
    assert (answer.status_code, answer.headers.get("content-range")) == (status, told)
    assert "`Range`" in message(answer, 416) if part is None else answer.content == part


def test_listing_folds_folders_and_pages(store):
    for path in ("z", "a/2", "a/1", "a/b/3", "m", "a.txt"):
        store.upload(path)
    assert paths(store, ok(store.list())) == ["a.txt", "a/1", "a/2", "a/b/3", "m", "z"]
    assert paths(store, ok(store.list("a/", delimiter="/"))) == ["a/1", "a/2", "a/b/"]
    assert ok(store.list("none")) == {"items": [], "prefixes": []}

    first = ok(store.list(delimiter="/", maxResults=2))
    assert paths(store, first) == ["a.txt", "a/"]
    ok(store.delete("a.txt"))  # which must not shift the next page
    second = ok(store.list(delimiter="/", maxResults=2, pageToken=first["nextPageToken"]))
    assert paths(store, second) == ["m", "z"] and "nextPageToken" not in second
    assert "pageToken" in message(store.list(pageToken="!"), 400)
    assert "maxResults" in message(store.list(maxResults=0), 400)


def test_a_copy_is_independent_of_its_source(store):
    store.upload("a", b"bytes", contentType="text/plain", metadata={"pine-note": "Hi"})
    for _ in range(2):
        ok(store.copy("a", "a"))
        copied = ok(store.copy("a", "b/c"))
    assert copied["done"] is True and copied["resource"]["metadata"] == {"pine-note": "Hi"}
    ok(store.delete("a"))
    assert store.read("b/c").content == b"bytes"
    message(store.copy("a", "d"), 404)


def test_another_computers_files_are_readable_only_through_copy_from(computer, store):
    source = computer.sdk.create()
    prefix = Store(source).prefix
    Store(source).upload("a", b"theirs")
    message(store.read("a", prefix=prefix), 403)
    message(store.copy("a", "b", prefix), 403)
    message(store.call("GET", store.objects, params={"prefix": prefix}), 403)

    reader = Store(computer, copy_from=[source.id])
    assert reader.grant["copy_from"] == {source.id: prefix}
    assert reader.read("a", prefix=prefix).content == b"theirs"
    message(reader.delete("a", prefix), 403)
    ok(reader.copy("a", "b", prefix))

    ok(computer.sdk.portal("DELETE", f"/computers/{source.id}"))
    ok(reader.copy("b", "c"))
    assert store.read("c").content == b"theirs"


def test_storage_takes_only_its_own_token_and_bucket(project, computer, store):
    message(store.call("GET", "/storage/v1/b/other/o"), 404)
    control_token = ok(computer.sdk.portal("POST", "/control-token"))["token"]
    for token in (None, project.api_key, computer.token, control_token):
        store.grant["access_token"] = token
        message(store.list(), 401)
    message(store.put(httpx.URL(store.grant["endpoint"] + f"/upload{store.objects}")), 404)


@pytest.mark.mock_computer(store_limit=10)
def test_a_full_store_takes_only_replacements_and_deletes(computer, store):
    late = store.location("late", 4)
    store.upload("a", b"0123456789")
    store = Store(computer)
    assert store.grant["writable"] is False
    message(store.begin("b", 1), 413)
    message(store.copy("a", "b"), 413)
    message(store.put(late, "0-3/4", b"abcd"), 413)
    message(store.put(store.location("b", None), content=b"x"), 413)
    message(store.put(store.location("b", None), "0-0/*", b"x"), 413)

    store.upload("a", b"9876543210")
    ok(store.delete("a"))
    ok(store.put(late, "0-3/4", b"abcd"))
    assert Store(computer).grant["used_bytes"] == 4


def test_the_store_needs_no_sandbox_and_outlives_a_stop(project):
    computer = Computer(Sdk(project))
    ok(computer.sdk.portal("POST", "/computers", json={"computer_id": computer.id}))
    Store(computer).upload("a", b"kept")
    computer.start()
    computer.sandbox.stop()
    assert Store(computer).read("a").content == b"kept"


def test_a_link_needs_no_token_and_lasts_as_long_as_its_sandbox(project, computer, store):
    store.upload("out/page.html", b"<script>", contentType="text/html")
    made = ok(link(computer, "out/page.html"))
    assert set(made) == {"url"} and made["url"].startswith(f"{computer.sandbox.url}/a/")
    project.advance(40 * 86400)
    response = computer.sdk.send("GET", made["url"])
    assert response.content == b"<script>"
    assert response.headers["content-security-policy"] == "sandbox"
    assert made["url"][-32:] not in json.dumps(project.journal(operation="store.read_link"))

    computer.sandbox.stop()
    computer.start()
    assert computer.sdk.send("GET", made["url"]).status_code == 404


def test_a_link_expires_on_the_projects_clock(project, computer, store):
    store.upload("a")
    made = ok(link(computer, "a", expires_in_seconds=60))
    assert made["expires_at"].startswith("2026-01-01T00:01:00")
    project.advance(59)
    assert computer.sdk.send("GET", made["url"]).content == b"x"
    project.advance(1)
    problem(computer.sdk.send("GET", made["url"]), 404, "not-found")


def test_a_link_needs_a_file_and_an_allowed_life(computer, store):
    problem(link(computer, "a"), 404, "artifact-not-found")
    store.upload("a")
    for seconds in (59, 30 * 86400 + 1):
        problem(link(computer, "a", expires_in_seconds=seconds), 400, "invalid-field")
    url = ok(link(computer, "a"))["url"]
    problem(computer.sdk.send("GET", url + "0"), 404, "not-found")
    ok(store.delete("a"))
    problem(computer.sdk.send("GET", url), 404, "artifact-not-found")

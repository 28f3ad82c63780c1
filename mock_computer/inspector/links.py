"""Builds URLs of the page's views. `static/address.js` parses them."""

from urllib.parse import quote, urlencode

from mock_computer.inspector.places import place_of
from mock_computer.observers import Observer


def inspector_address(url: str, observer: Observer, request: int | None = None) -> str:
    """Of a project, on the server at `url`, with a request's row selected.

    By default that is the first request of the findings that are pinned to it.
    """
    history = observer.history
    pinned = (seq for finding in observer.pinned for seq in finding.requests)
    entry = next(filter(None, map(history.request, [request] if request else pinned)), None)
    only = next(iter(history.sessions.values())) if len(history.sessions) == 1 else None
    place = place_of(observer, entry.session if entry else only)
    names = (quote(name, safe="") for name in (place["project"], place["name"]) if name)
    view = {"history": history.id, "session": place["session"], "row": entry and f"r{entry.seq}"}
    query = urlencode({key: value for key, value in view.items() if value})
    return f"{url}/__mock/ui#/{'/'.join(names)}?{query}"

"""Addresses of the page's views. `static/address.js` reads them."""

from urllib.parse import quote, urlencode

from mock_computer.harness.observing import Observer


def inspector_address(url: str, observer: Observer, request: int | None = None) -> str:
    """Of a project, on the server at `url`, with a request's row selected.

    By default that is the first request of the findings that are pinned to it.
    """
    if request is None:
        request = next((seq for finding in observer.pinned for seq in finding.requests), None)
    history = observer.history
    names, view = [observer.project_id], {"history": history.id}
    if entry := history.request(request or 0):
        if entry.session and entry.session.number in history.sessions:
            names.append(entry.session.name)
            view["session"] = str(entry.session.number)
        view["row"] = f"r{entry.seq}"
    return f"{url}/__mock/ui#/{'/'.join(quote(name, safe='') for name in names)}?{urlencode(view)}"

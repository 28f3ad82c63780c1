"""A simulated browser. A tab is only a record, and no page is fetched."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mock_computer.domain import ids
from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Record

if TYPE_CHECKING:
    from mock_computer.domain.session import Session

_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*://)?(?:[^/?#]*@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)")


def page_of(url: str) -> dict[str, str]:
    """Returns a generated title, and the URL without credentials, query or fragment."""
    parts = _URL.match(url)
    assert parts  # every group may be empty
    return {"title": parts["host"] or url, "url": "".join(parts.groups(""))}


@dataclass(frozen=True, slots=True)
class Tab:
    id: str
    url: str
    label: str = ""


class Browser(Record):
    """A session's tabs. The first is the primary tab. A session without a browser has none."""

    id: str = "browser"
    parent: Session
    tabs: tuple[Tab, ...] = ()
    active_id: str = ""
    opened: int = 0
    page_epoch: int = 0
    observations: int = 0
    scroll: tuple[int, int] = (0, 0)

    def attach(self) -> None:
        self.parent.browser = self

    @property
    def url(self) -> str:
        return self.tab(self.active_id).url if self.tabs else "about:blank"

    @property
    def primary_id(self) -> str:
        return self.tabs[0].id if self.tabs else ""

    def check_present(self) -> None:
        if not self.tabs:
            detail = "This session has no browser. Create a session with `browser: true`."
            raise Problem("feature-disabled", detail)

    def begin_action(self) -> None:
        self.parent.check_agent_drives()
        self.check_present()
        self.parent.note_activity()

    def tab(self, tab_id: str) -> Tab:
        for tab in self.tabs:
            if tab.id == tab_id:
                return tab
        raise Problem("not-found", "This session has no tab with this id. `GET /tabs` lists them.")

    def open_tab(self, url: str, label: str = "") -> Tab:
        self.opened += 1
        tab = Tab(ids.derived("tab", self.parent.id, self.opened), url, label)
        self.tabs += (tab,)
        self.activate(tab)
        return tab

    def activate(self, tab: Tab) -> None:
        self.active_id = tab.id
        self.page_epoch += 1
        self.scroll = (0, 0)

    def relabel(self, tab: Tab, label: str) -> Tab:
        return self._put(replace(tab, label=label))

    def navigate(self, url: str) -> None:
        if self.tabs:
            self.activate(self._put(replace(self.tab(self.active_id), url=url)))

    def scroll_by(self, right: int, down: int) -> None:
        self.scroll = (max(self.scroll[0] + right, 0), max(self.scroll[1] + down, 0))

    def close_tab(self, tab: Tab) -> None:
        self.tabs = tuple(other for other in self.tabs if other is not tab)
        if not self.tabs:
            self.open_tab("about:blank")
        elif tab.id == self.active_id:
            self.activate(self.tabs[-1])

    def _put(self, tab: Tab) -> Tab:
        self.tabs = tuple(tab if other.id == tab.id else other for other in self.tabs)
        return tab

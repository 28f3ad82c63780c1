"""Resolves the page's URL to a history and a session. A name alone means the latest one."""

from typing import NamedTuple

from typing_extensions import TypedDict

from mock_computer.domain.world import DEFAULT_PROJECT
from mock_computer.history.entries import SessionEntry
from mock_computer.history.project import History
from mock_computer.observers import UNKNOWN_PROJECT, Observer


class Place(TypedDict):
    """`history` and `session` are empty where nothing of that name is kept."""

    project: str
    history: str
    name: str
    session: str


class PlaceMatch(NamedTuple):
    place: Place
    later: Place | None = None  # a newer project or session of the same name, if it isn't empty


def place_of(observer: Observer, session: SessionEntry | None = None) -> Place:
    """Without a session that is no longer kept."""
    kept = session if session and session.number in observer.history.sessions else None
    return Place(
        project=observer.project_id,
        history=observer.history.id,
        name=kept.name if kept else "",
        session=str(kept.number) if kept else "",
    )


def last_activity(history: History) -> float:
    request = history.requests[-1].began if history.requests else 0
    session = next(reversed(history.sessions.values()), None)
    return max(request, session.began if session else 0)


def find(observers: list[Observer], asked: Place) -> PlaceMatch:
    """`observers` has the latest of each project last."""
    if not asked["project"]:
        return PlaceMatch(_most_recent(observers))
    lives = [observer for observer in observers if observer.project_id == asked["project"]]
    if not lives:
        return PlaceMatch({**asked, "history": "", "session": ""})
    exact = next((life for life in lives if life.history.id == asked["history"]), None)
    if not asked["name"]:
        shown = exact or lives[-1]
        later = [life for life in lives[lives.index(shown) + 1 :] if last_activity(life.history)]
        return PlaceMatch(place_of(shown), place_of(later[-1]) if later else None)

    namesakes = [
        place_of(life, session)
        for life in lives
        for session in life.history.sessions.values()
        if session.name == asked["name"]
    ]
    if asked in namesakes:
        assert exact
        ended = exact.history.sessions[int(asked["session"])].ended is not None
        return PlaceMatch(asked, namesakes[-1] if ended and namesakes[-1] != asked else None)
    if namesakes:
        return PlaceMatch(namesakes[-1])
    return PlaceMatch({**place_of(exact or lives[-1]), "name": asked["name"]})


def _most_recent(observers: list[Observer]) -> Place:
    projects = [observer for observer in observers if observer.project_id != UNKNOWN_PROJECT]
    latest = max(projects, key=lambda observer: last_activity(observer.history))
    if not last_activity(latest.history):
        latest = [observer for observer in projects if observer.project_id == DEFAULT_PROJECT][-1]
    return place_of(latest, next(reversed(latest.history.sessions.values()), None))

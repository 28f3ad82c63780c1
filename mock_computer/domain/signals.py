"""Signals, through which the domain notifies the outer layers."""

from collections.abc import Callable
from typing import Generic, ParamSpec

P = ParamSpec("P")


class Signal(Generic[P]):
    """Calls its listeners synchronously, in the order in which they connected."""

    __slots__ = ("_listeners",)

    def __init__(self) -> None:
        self._listeners: dict[Callable[P, object], None] = {}

    def connect(self, listener: Callable[P, object]) -> None:
        self._listeners[listener] = None

    def disconnect(self, listener: Callable[P, object]) -> None:
        self._listeners.pop(listener, None)

    def emit(self, *args: P.args, **kwargs: P.kwargs) -> None:
        if self._listeners:
            for listener in tuple(self._listeners):
                listener(*args, **kwargs)

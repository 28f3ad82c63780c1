"""Read-only dicts and lists. Storage can't detect an edit in place, so they refuse one.

They subclass dict and list, so that encoders and templates treat them as the plain types.
"""

from typing import Any, NoReturn, TypeVar, cast

T = TypeVar("T")
_CONTAINERS = frozenset({dict, list, tuple})


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("A stored value can't be edited in place. Assign a changed copy to its field.")


class FrozenDict(dict[Any, Any]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:  # `copy` would fill it item by item
        return FrozenDict, (dict(self),)


class FrozenList(list[Any]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenList, (list(self),)


def frozen(value: T) -> T:
    """An equal value in which no dict or list, at any depth, can be edited."""
    plain: Any = value
    kind = type(plain)
    if kind is dict:
        if not _CONTAINERS.isdisjoint(map(type, plain.values())):
            plain = {key: frozen(item) for key, item in plain.items()}
        return cast(T, FrozenDict(plain))
    if kind is list:
        return cast(T, FrozenList(map(frozen, plain)))
    if kind is tuple:
        return cast(T, tuple(map(frozen, plain)))
    return value

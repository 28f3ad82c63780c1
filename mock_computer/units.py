"""Packages in which each module holds one unit, so that adding one is adding a file."""

import pkgutil
from importlib import import_module
from typing import Any


def units_in(package: str, base: type[Any]) -> list[Any]:
    """The subclasses of `base` that the package's modules define, in the order of their files."""
    names = (found.name for found in pkgutil.iter_modules(import_module(package).__path__))
    return [
        member
        for module in (import_module(f"{package}.{name}") for name in names)
        for member in vars(module).values()
        if isinstance(member, type)
        and issubclass(member, base)
        and member.__module__ == module.__name__
    ]

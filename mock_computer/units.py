"""Packages in which each module holds one unit, so that adding one is adding a file."""

import re
from importlib import import_module
from importlib.resources import files
from typing import Any


def units_in(package: str, base: type[Any]) -> list[Any]:
    """The subclasses of `base` that the package's modules define, in the order of their files."""
    # `pkgutil` would take a folder that it can't list for an empty one, and callers cache this.
    entries = sorted(entry.name for entry in files(package).iterdir())
    names = (name.removesuffix(".py") for name in entries if re.fullmatch(r"[a-z]\w*\.py", name))
    return [
        member
        for module in (import_module(f"{package}.{name}") for name in names)
        for member in vars(module).values()
        if isinstance(member, type)
        and issubclass(member, base)
        and member.__module__ == module.__name__
    ]

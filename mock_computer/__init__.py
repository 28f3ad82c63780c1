"""A local stand-in for Pine's Computer API. Not a product of Pine's."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["AdminError", "MockComputer", "Project"]

if TYPE_CHECKING:
    from mock_computer.testing.client import AdminError, MockComputer, Project
else:

    def __getattr__(name: str) -> object:
        # pytest imports this package for the plugin on every run, so nothing heavy loads here.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from mock_computer.testing import client

        return getattr(client, name)

"""A local stand-in for Pine's Computer API. Not a product of Pine's."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = ["AdminError", "MockComputer", "Project", "StartError", "Turn", "create_app"]

if TYPE_CHECKING:
    from mock_computer.cli.serve import create_app
    from mock_computer.start_error import StartError
    from mock_computer.testing.admin import AdminError
    from mock_computer.testing.client import MockComputer, Project
    from mock_computer.testing.turn import Turn
else:

    def __getattr__(name: str) -> object:
        # pytest imports this package for the plugin on every run, so nothing heavy loads here.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = {
            "AdminError": "testing.admin",
            "StartError": "start_error",
            "Turn": "testing.turn",
            "create_app": "cli.serve",
        }
        home = homes.get(name, "testing.client")
        return getattr(import_module(f"{__name__}.{home}"), name)

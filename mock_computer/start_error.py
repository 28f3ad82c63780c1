import sys


class StartError(Exception):
    """The server can't start. The message is for its user."""


def check_platform() -> None:
    """All but the server works on Windows, so modules that it lacks are imported where used."""
    if sys.platform == "win32":
        raise StartError(
            "The server needs Linux or macOS, since it runs real bash. On Windows, use WSL or "
            "Docker."
        )

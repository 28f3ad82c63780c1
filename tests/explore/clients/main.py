"""Runs a client, or that client with one bug: `main.py CLIENT [BUG]`. See manifest.py."""

import sys
from importlib import import_module

from wire import GiveUp


def main(client, bug=None):
    if bug:
        kind = getattr(import_module(f"bugs.{client}"), bug.title().replace("-", ""))
    else:
        kind = getattr(import_module(client), client.title())
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)  # a kill must lose no line
    try:
        kind().main()
    except GiveUp as reason:
        sys.exit(f"Gave up: {reason}")


if __name__ == "__main__":
    main(*sys.argv[1:])

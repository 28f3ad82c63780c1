"""Interpreter settings for a process that only runs a server. A library must not change them."""

import gc
import sys
from importlib import import_module


def load_server() -> None:
    gc.disable()  # imports make much that lives on, and no garbage worth looking for
    import_module("mock_computer.server")
    gc.freeze()
    gc.set_threshold(10_000)  # the default collects in the middle of every few requests
    gc.enable()
    sys.setswitchinterval(0.0005)  # beside a busy thread, a request waits this long several times

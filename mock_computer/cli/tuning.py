"""What a process that exists to run a server may set for itself, and a library may not."""

import gc
import sys
from importlib import import_module

from pydantic import BaseModel


def load_server() -> None:
    gc.disable()  # imports make much that lives on, and no garbage worth looking for
    # A sixth of FastAPI's import builds models that only `/openapi.json` needs.
    BaseModel.model_config["defer_build"] = True
    try:
        import_module("fastapi")
    finally:
        del BaseModel.model_config["defer_build"]
    import_module("mock_computer.server")
    gc.freeze()
    gc.set_threshold(10_000)  # the default collects in the middle of every few requests
    gc.enable()
    sys.setswitchinterval(0.0005)  # beside a busy thread, a request waits this long several times

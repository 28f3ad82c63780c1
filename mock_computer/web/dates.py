from email.utils import formatdate
from functools import lru_cache
from time import time


def http_date() -> bytes:
    """For the `Date` header. It is real time, as clients compare it with their own clocks."""
    return _spelled(int(time()))


@lru_cache(maxsize=1)
def _spelled(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()

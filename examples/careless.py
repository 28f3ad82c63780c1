"""The same job, with three bugs planted in the client. A plain run passes.

mock-computer run -- python examples/careless.py
mock-computer explore -- python examples/careless.py
"""

from careful import main
from client import Event, Session


class CarelessSession(Session):
    def run(self, goal: str) -> None:
        # Bug 1: resends a lost `run`, though the turn may have started.
        self.retry("POST", f"{self.root}/agent/run", {"goal": goal})

    def is_new(self, event: Event) -> bool:
        # Bug 2: trusts that no event comes twice.
        return True

    def resume_from(self) -> int:
        # Bug 3: reconnects without its cursor.
        return 0


if __name__ == "__main__":
    main(CarelessSession)

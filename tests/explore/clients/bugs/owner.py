from contextlib import suppress

from owner import Owner, uuid7
from wire import Failure


class CreateWithoutId(Owner):
    def provision(self):
        self.sandbox = self.control.call("POST", "/computer-sandboxes", {"timeout": 1800})["id"]


class StopsOnlyAfterHttpErrors(Owner):
    def main(self):
        self.sign_in()
        try:
            self.provision()
            self.work()
        except Failure:
            self.release()
            raise
        self.release()


class BestEffortStop(Owner):
    def release(self):
        with suppress(Failure):
            self.control.once("POST", f"/sandboxes/{self.sandbox}/stop", {"id": uuid7()})


class DestroyBlocksStop(Owner):
    def release(self):
        self.http.call("DELETE", f"/sessions/{self.name}", fine=["session-not-found"])
        super().release()

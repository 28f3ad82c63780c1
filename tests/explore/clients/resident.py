"""A long-lived assistant. It keeps its Computer and its session, so it must leave them idle."""

from session import OUT_OF_REACH, Session, TurnFailed
from wire import GiveUp


class Resident(Session):
    name = "assistant"
    direction = None

    def __init__(self):
        super().__init__()
        self.secrets = {"PORTAL_PASSWORD": "correct-horse-battery"}

    def main(self):
        self.create()
        self.catch_up()
        try:
            self.work()
        except GiveUp:
            self.cancel()
            raise

    def catch_up(self):
        """The session may have a past, whose results aren't ours."""
        turns = self.http.call("GET", f"{self.agent}/turns")["turns"]
        self.turns, self.cursor = len(turns), turns[-1]["last_event_id"] if turns else 0

    def work(self):
        self.serve("Sign in with $PORTAL_PASSWORD and read the inbox.")
        self.serve("Total the ledger. [scenario:question]", direction="Leave out the refunds.")
        self.serve("Sign in with $PORTAL_PASSWORD and read the calendar.")

    def serve(self, goal, direction=None):
        """These goals only read, so one that a restart cut short can be run again."""
        self.direction = direction
        try:
            result = self.turn(goal)
        except TurnFailed as failed:
            if failed.reason != "coordinator_restarted":
                raise
            self.direction = direction
            result = self.run_again(goal)
        print(result["summary"])

    def run_again(self, goal):
        return self.turn(goal)

    def handle(self, event):
        if self.direction:
            self.steer(event["turn_id"], self.direction)
            self.direction = None
        super().handle(event)

    def reply(self, question):
        if "Which quarter" not in question:
            raise GiveUp(f"only a person can answer this: {question}")
        return "Q2"

    def cancel(self):
        idle = ("no-active-task", "task-not-found")
        self.http.call("POST", f"{self.agent}/cancel", fine=idle + OUT_OF_REACH)

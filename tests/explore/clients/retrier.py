"""Retries everything, safely. It uses an attachment, a command, the stream and an artifact."""

from session import Session


class Retrier(Session):
    # Only one `mkdir` can succeed, so the line is added once however often this is sent.
    booking = "if mkdir .booked-1001 2>/dev/null; then echo 1001,250.00 >> booked.csv; fi"

    def work(self):
        self.attach("ledger.csv", b"quarter,amount\nQ1,42\nQ2,57\n")
        self.shell(self.booking)
        result = self.turn("Total the ledger. [scenario:report]")
        self.collect()
        print(result["summary"])

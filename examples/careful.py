"""A job of three turns that checks its own outcome, done with the correct client.

mock-computer run -- python examples/careful.py
mock-computer explore -- python examples/careful.py
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from client import TIMEOUT, Event, Session


def finish(session: Session) -> Event:
    """Reads up to each stopping point, and acts on it. Returns the turn's result."""
    while not (stop := session.next_stop())["terminal"]:
        is_expected = "Which quarter" in stop["payload"]["question"]
        session.answer(stop, "Q2" if is_expected else "Use your own judgement.")
    if (reason := stop["payload"]["terminal_reason"]) != "completed":
        sys.exit(f"A turn ended with {reason}.")
    return stop


def review(session: Session, folder: Path) -> list[Event]:
    """Follows events in each of the three usual ways. Returns the turns' results."""
    try:
        session.create()  # even a create that fails may have made the session

        # A: one worker sends the run and reads its events.
        session.run("Total the ledger. [scenario:question]")
        totals = finish(session)

        # B: the events are left to a separate worker. It starts from the saved cursor.
        session.run("Find this week's customer report.")
        with ThreadPoolExecutor() as workers:
            report = workers.submit(finish, session).result()

        # C: a turn that builds on the one before, once that one has ended.
        session.run("Extract the top three risks from that report.")
        risks = finish(session)

        session.collect(folder)  # artifacts don't outlive their session
        return [totals, report, risks]
    finally:
        session.destroy()


def mistakes(http: httpx.Client, kind: type[Session] = Session) -> list[str]:
    """Does the job, and says what came out wrong."""
    applied: list[int] = []
    session = kind(http, "review", lambda event: applied.append(event["event_id"]))
    with TemporaryDirectory() as folder:
        totals, _, risks = review(session, Path(folder))
        saved = [path.name for path in Path(folder).glob("*/*")]
    checks = {
        "Events were applied twice.": applied == sorted(set(applied)),
        "The answer didn't reach the agent.": "Q2" in totals["payload"].get("summary", ""),
        "The last turn found no risks.": "renewals" in risks["payload"].get("summary", ""),
        "The report wasn't saved once.": saved == ["customer-report.md"],
    }
    return [mistake for mistake, holds in checks.items() if not holds]


def main(kind: type[Session] = Session) -> None:
    url, token = os.environ["MOCK_COMPUTER_URL"], os.environ["MOCK_COMPUTER_TOKEN"]
    headers = {"Authorization": f"Bearer {token}"}
    # The mock is on this machine, so the settings for proxies and certificates don't apply.
    local = {"trust_env": False, "verify": url.startswith("https")}
    with httpx.Client(base_url=url, headers=headers, timeout=TIMEOUT, **local) as http:
        if found := mistakes(http, kind):
            sys.exit(" ".join(found))
    print("Ran three turns, applied each event once and saved the report.")


if __name__ == "__main__":
    main()

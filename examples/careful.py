"""A job of three turns that checks its own outcome, done with the correct client.

mock-computer run -- python examples/careful.py
mock-computer sweep -- python examples/careful.py
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from client import TIMEOUT, Event, Session


def review(session: Session, folder: Path) -> list[Event]:
    """Follows events in each of the three usual ways. Returns the turns' results."""
    session.create()

    # A: one worker reads up to the next stopping point, and acts on it.
    session.run("Total the ledger. [scenario:question]")
    while not (totals := session.next_stop())["terminal"]:
        session.answer(totals, "Q2")

    # B: send the run, and leave the events to a separate worker. It starts from the saved cursor.
    session.run("Find this week's customer report.")
    with ThreadPoolExecutor() as workers:
        report = workers.submit(session.next_stop).result()

    # C: a turn that builds on the one before, once that one has ended.
    session.run("Extract the top three risks from that report.")
    risks = session.next_stop()

    session.collect(folder)  # artifacts don't outlive their session
    session.destroy()
    return [totals, report, risks]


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
    with httpx.Client(base_url=url, headers=headers, timeout=TIMEOUT, trust_env=False) as http:
        if found := mistakes(http, kind):
            sys.exit(" ".join(found))
    print("Ran three turns, applied each event once and saved the report.")


if __name__ == "__main__":
    main()

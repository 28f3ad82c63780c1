"""Explores each planted bug and correct client in full. Exits with 1 on a wrong verdict."""

import argparse
import sys

from tests.explore.clients.manifest import BUGS, CLIENTS
from tests.explore.reports import explore, found

_TIMEOUT = "15s"  # or each hang would take two minutes. The clients give up well within it.


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.planted_bugs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these bugs or clients")
    names = parser.parse_args().names
    wrong = {"bugs missed": 0, "clients accused": 0}
    chosen = [program for program in (*BUGS, *CLIENTS) if program.name in names or not names]
    if not chosen:
        parser.error("No bug or client has such a name.")
    for program in chosen:
        flags = ["--timeout", _TIMEOUT, "--budget", "20m", *program.flags]
        done = explore(*flags, command=program.command)
        harms, expected = {harm for harm, _ in found(done)}, getattr(program, "harm", None)
        is_right = expected in harms if expected else done.returncode == 0
        wrong["bugs missed" if expected else "clients accused"] += not is_right
        verdict = f"{'ok' if is_right else 'WRONG':<6}{program.name:<30}{expected or '-':<18}"
        print(verdict, ", ".join(sorted(harms)) or "-", done.stdout.splitlines()[-1], flush=True)
    print(f"{len(chosen)} programs:", ", ".join(f"{count} {what}" for what, count in wrong.items()))
    return int(any(wrong.values()))


if __name__ == "__main__":
    sys.exit(main())

"""Commands that leave a process running, in every way that a shell can."""

from tests.support import DAEMON

# Each starts a process that would last, and prints its id.
JOBS = {
    "background": "sleep 300 & echo $!",
    "orphan": "(sleep 300 & echo $!)",
    "orphan without environment": "(env -i sleep 300 & echo $!)",
    "own group": "set -m; sleep 300 & echo $!; set +m",
    "deaf to signals": "(trap '' TERM HUP INT; sleep 300) & echo $!",
    "daemon": DAEMON,
}
EVERY_JOB = "\n".join(JOBS.values())

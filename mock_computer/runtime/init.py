"""Does the work of an init process, for a server that is process 1 of a container."""

import os
import signal


def become_init_if_first() -> None:
    """Process 1 inherits every orphan, and must collect it when it ends, or it stays a zombie.

    The server can't do that itself without stealing the exit status of its own commands. So process
    1 forks, and only the child returns. The parent collects, passes signals on, and exits with it.
    """
    if os.getpid() != 1:
        return
    from_keyboard = {signal.SIGINT, signal.SIGQUIT}
    handled = {signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, *from_keyboard}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, handled)
    if not (server := os.fork()):
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    while True:
        received = signal.sigwaitinfo(handled)
        if received.si_signo == signal.SIGCHLD:
            _collect(server)
        # A positive code means the kernel: the terminal has signalled the server too.
        elif not (received.si_signo in from_keyboard and received.si_code > 0):
            os.kill(server, received.si_signo)


def _collect(server: int) -> None:
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == server:
            code = os.waitstatus_to_exitcode(ended[1])
            os._exit(code if code >= 0 else 128 - code)

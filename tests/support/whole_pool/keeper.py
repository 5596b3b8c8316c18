"""Runs a command, and ends it and all its descendants when it exits, when told to, or when our parent ends.

A daemon's children each start a session of their own, so no process group holds them. As a subreaper we inherit
every one that is orphaned, and so end only processes that are our children.
"""

import ctypes
import os
import signal
import sys

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
AWAITED = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD}


def children():
    with open(f"/proc/self/task/{os.getpid()}/children") as file:  # noqa: PTH123 (pathlib is slow to import)
        return [int(pid) for pid in file.read().split()]


def main(command):
    signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
    daemon = os.posix_spawnp(command[0], command, os.environ, setsigmask=())
    while signal.sigwait(AWAITED) == signal.SIGCHLD and not os.waitpid(daemon, os.WNOHANG)[0]:
        pass
    while pids := children():
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


if __name__ == "__main__":
    main(sys.argv[1:])

"""`matchmaker run` is the daemon that runs a pool's jobs on this machine."""

from __future__ import annotations

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import click

from classad._support import install_command
from classad.cli import BadInput, counted
from matchmaker.cli.pool_options import pool_option
from matchmaker.negotiator import Result
from matchmaker.scheduler import Daemon, Event, daemon_log, local_config
from matchmaker.scheduler.grid import managing
from matchmaker.snapshot import omissions_of_own_pool

_log = logging.getLogger(__name__).info


@click.command("run")
@click.option(
    "--config", metavar="FILE", help="An HTCondor config. [default: this machine as one partitionable slot]"
)
@click.option("--until-empty", is_flag=True, help="Exit when no job is left to run.")
@click.option("--quiet", is_flag=True, help="Do not tell of each job.")
@click.option(
    "--listen",
    is_flag=False,
    flag_value="8618",
    metavar="[[HOST:]PORT]",
    help="Serve the HTTP API. [default: 127.0.0.1:8618]",
)
@pool_option
def command(config: str | None, until_empty: bool, quiet: bool, listen: str | None, pool: str | None) -> None:
    """Run the pool's jobs on this machine.

    Ctrl-C or SIGTERM sends the running jobs back to the queue and exits; a second one kills them at once.
    If the daemon is killed outright they go on, and the next one takes them up. It outlives its terminal.
    """
    settings = local_config(config)
    signal.signal(signal.SIGHUP, lambda *_: None)
    with (
        daemon_log(),
        Daemon(pool, settings) as daemon,
        managing(daemon.pool.folder.path),
        _serving_api(daemon, listen),
    ):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: daemon.stop())
        slots = daemon.scheduler.slots.values()
        cpus, memory = (sum(slot.integer(name) for slot in slots) for name in ("Cpus", "Memory"))
        _log(
            f"Pool {daemon.pool.folder.path}: {counted(len(slots), 'slot')}, {counted(cpus, 'core')}, {memory:,} MiB"
        )
        for note in omissions_of_own_pool(settings).notes:
            _log(note)
        if not quiet:
            daemon.listeners.append(_log_event)
            daemon.cycle_listeners.append(_StallWarning(daemon))
        daemon.run(until_empty=until_empty)
        _log(f"Stopped, with {counted(len(daemon.scheduler.jobs), 'job')} in the queue")


@contextmanager
def _serving_api(daemon: Daemon, address: str | None) -> Iterator[None]:
    """Serve the HTTP API during the block, if `--listen` gave an address."""
    if address is None:
        yield
        return
    try:
        from matchmaker.scheduler.http import serve_api
    except ModuleNotFoundError as error:
        raise BadInput(f"--listen needs {error.name}: {install_command('server')}") from None
    folder = daemon.pool.folder.path
    with serve_api(folder, address, daemon.cycle_totals) as url:
        _log(f"Listening on {url}; the tokens are {folder / 'token'} and read-token")
        yield


def _log_event(event: Event) -> None:
    details = event.details
    if event.kind == "EXECUTE":
        what = f"started on {details['slot']}"
    elif event.kind == "TERMINATED":
        what = (
            f"died of signal {details['signal']}"
            if "signal" in details
            else f"exited with {details['exit_code']}"
        )
    else:
        what = event.kind.lower() + (f": {details['reason']}" if details.get("reason") else "")
    _log(f"Job {event.job.id} {what}")


class _StallWarning:
    """Listens to cycles, and warns once when jobs stay idle on an empty pool. That would otherwise look like a hang."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._last_job_named = ""

    def __call__(self, result: Result) -> None:
        idle = self._daemon.scheduler.idle_job_ids
        stalled = idle and not result.matches and not self._daemon.scheduler.has_running_jobs()
        if stalled and (first := str(next(iter(idle)))) != self._last_job_named:
            self._last_job_named = first
            _log(f"No slot takes the {counted(len(idle), 'idle job')}; see `matchmaker why {first}`")

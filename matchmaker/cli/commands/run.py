from __future__ import annotations

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from classad.cli import BadInput, counted, printable
from matchmaker.cli.pool_options import pool_option
from matchmaker.negotiator import Result
from matchmaker.scheduler import Daemon, Event, local_config
from matchmaker.scheduler.grid import managing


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
    If the daemon is killed outright they go on, and the next one takes them up.
    """
    with (
        Daemon(pool, local_config(config)) as daemon,
        managing(daemon.pool.folder.path),
        _api(daemon, listen),
    ):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: daemon.stop())
        slots = daemon.scheduler.slots.values()
        cpus, memory = (sum(slot.integer(name) for slot in slots) for name in ("Cpus", "Memory"))
        _say(
            f"Pool {daemon.pool.folder.path}: {counted(len(slots), 'slot')}, {counted(cpus, 'core')}, {memory:,} MiB"
        )
        if not quiet:
            daemon.scheduler.listeners.append(_tell)
            daemon.scheduler.cycle_listeners.append(_Stalls(daemon))
        daemon.run(until_empty=until_empty)
        _say(f"Stopped, with {counted(len(daemon.scheduler.jobs), 'job')} in the queue")


@contextmanager
def _api(daemon: Daemon, address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from matchmaker.scheduler.http import serving
    except ModuleNotFoundError as error:
        raise BadInput(f"--listen needs {error.name}: pip install 'classad-matchmaker[server]'") from None
    folder = daemon.pool.folder.path
    with serving(folder, address, daemon.figures) as url:
        _say(f"Listening on {url}; the tokens are {folder / 'token'} and read-token")
        yield


def _say(text: str) -> None:
    click.echo(f"{time.strftime('%H:%M:%S')} {printable(text)}", err=True)


def _tell(event: Event) -> None:
    facts = event.details
    if event.kind == "EXECUTE":
        what = f"started on {facts['slot']}"
    elif event.kind == "TERMINATED":
        what = (
            f"died of signal {facts['signal']}" if "signal" in facts else f"exited with {facts['exit_code']}"
        )
    else:
        what = event.kind.lower() + (f": {facts['reason']}" if facts.get("reason") else "")
    _say(f"Job {event.job.id} {what}")


class _Stalls:
    """Says once when jobs wait although the pool is empty, which would otherwise look like a hang."""

    def __init__(self, daemon: Daemon) -> None:
        self._scheduler, self._told = daemon.scheduler, ""

    def __call__(self, result: Result) -> None:
        idle = self._scheduler.job_table.idle
        stalled = idle and not result.matches and not self._scheduler.runs.by_id
        if stalled and (first := str(next(iter(idle)))) != self._told:
            self._told = first
            _say(f"No slot takes the {counted(len(idle), 'idle job')}; see `matchmaker why {first}`")

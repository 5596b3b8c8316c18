"""Makes the runs of a study: in this process, in local processes, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import threading
import zlib
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Final, NamedTuple, TypeAlias

from classad import ClassAdException
from classad._support import install_command
from matchmaker.simulator.engine import simulate
from matchmaker.simulator.outcome import Outcome
from matchmaker.simulator.study.saved_runs import code_digest
from matchmaker.simulator.workloads import Workload
from matchmaker.snapshot import Snapshot, Variant

_MAX_CRASHES_IN_A_ROW: Final = 3


class RunError(ClassAdException):
    """Runs could not be made, for a reason that is not in the input."""


class RunSpec(NamedTuple):
    """One run of a study: the index of a variant, and a seed."""

    variant: int
    seed: int


class Study(NamedTuple):
    """The inputs that all the runs share."""

    snapshot: Snapshot
    variants: Sequence[Variant]
    workload: Workload
    hours: float

    def packed(self) -> bytes:
        """Return the study as bytes, to send to a worker."""
        return zlib.compress(pickle.dumps(self), 1)

    def simulate(self, run: RunSpec) -> Outcome:
        variant = self.variants[run.variant]
        return simulate(self.snapshot, variant, self.workload, hours=self.hours, seed=run.seed)


FinishedRuns: TypeAlias = Generator[tuple[RunSpec, Outcome], None, None]
Runner: TypeAlias = Callable[[Study, Sequence[RunSpec]], FinishedRuns]
"""Makes some runs of a study, and yields each with its outcome as it finishes, in any order."""


def _run_packed(packed: bytes, run: RunSpec, code: str | None = None) -> Outcome:
    """Make a run in a worker. `code` is the caller's `code_digest`, if the worker's could differ.

    Each run unpacks its own copy of the study, so the threads of one worker share nothing.
    """
    if code not in (None, code_digest()):
        raise RunError("a Dask worker has another version of classad-matchmaker, so its results could differ")
    study: Study = pickle.loads(zlib.decompress(packed))
    return study.simulate(run)


def in_this_process(study: Study, runs: Sequence[RunSpec]) -> FinishedRuns:
    for run in runs:
        yield run, study.simulate(run)


def _exit_with_parent(lifeline: Any) -> None:
    """Make this worker exit as soon as the parent's end of the pipe `lifeline` closes.

    It would otherwise finish its run after an interrupt, and outlive a parent that was killed.
    """

    def wait() -> None:
        try:
            lifeline.poll(None)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_processes(count: int | None = None) -> Runner:
    """Return a runner that uses `count` worker processes, by default one for each core.

    If a worker dies, the unfinished runs are made again in new ones.
    """
    max_workers = count or _usable_cores()

    def runner(study: Study, runs: Sequence[RunSpec]) -> FinishedRuns:
        if min(max_workers, len(runs)) <= 1:
            yield from in_this_process(study, runs)
            return
        packed = study.packed()
        pending = dict.fromkeys(runs)
        fruitless_tries = 0
        while pending:
            pending_before = len(pending)
            for run, outcome in _run_until_a_worker_dies(
                packed, list(pending), min(max_workers, len(pending))
            ):
                del pending[run]
                yield run, outcome
            fruitless_tries = fruitless_tries + 1 if len(pending) == pending_before else 0
            if fruitless_tries >= _MAX_CRASHES_IN_A_ROW:
                raise RunError(
                    f"a worker process died {_MAX_CRASHES_IN_A_ROW} times running; if memory is short, use fewer"
                )

    return runner


def _run_until_a_worker_dies(packed: bytes, runs: Sequence[RunSpec], count: int) -> FinishedRuns:
    context = multiprocessing.get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    with ProcessPoolExecutor(count, context, _exit_with_parent, (theirs,)) as pool, theirs, ours:
        try:
            futures = {pool.submit(_run_packed, packed, run): run for run in runs}
        except BrokenProcessPool:
            return
        for future in as_completed(futures):
            if not isinstance(future.exception(), BrokenProcessPool):
                yield futures[future], future.result()
        pool.shutdown()


def dask_cluster(address: str) -> Runner:
    """Return a runner that uses the workers of the Dask scheduler at `address`.

    They need this package, in the same version. Dask moves the runs of a lost worker to another.
    """

    def runner(study: Study, runs: Sequence[RunSpec]) -> FinishedRuns:
        try:
            import distributed
        except ImportError:
            raise RunError(f"--dask needs Dask: {install_command('cluster')}") from None
        try:
            client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RunError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            # A task, not `scatter`: scattered data dies with the worker that holds it.
            packed = client.submit(bytes, study.packed())
            futures = {
                client.submit(_run_packed, packed, run, code_digest(), pure=False): run for run in runs
            }
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    outcome = future.result()
                except ClassAdException:
                    raise
                except Exception as error:
                    raise RunError(
                        f"the Dask cluster failed a run: {type(error).__name__}: {error}"
                    ) from error
                yield futures[future], outcome

    return runner

"""Makes the runs of a study: in this process, in local processes, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import threading
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Final, NamedTuple, TypeAlias

from classad import ClassAdException
from classad._support import install_command
from matchmaker.simulator.engine import simulate
from matchmaker.simulator.outcome import Outcome
from matchmaker.simulator.study.saved_runs import code_digest
from matchmaker.simulator.workloads import Workload
from matchmaker.snapshot import Snapshot, Variant

_MAX_CRASHES_IN_A_ROW: Final = 3
_SECONDS_BETWEEN_LOOKS: Final = 2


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
Workers: TypeAlias = Callable[[Study, Sequence[RunSpec]], FinishedRuns]
"""Makes some runs of a study, and yields each with its outcome as it finishes, in any order."""
Runner: TypeAlias = Callable[[], AbstractContextManager[Workers]]
"""Provides workers for as long as a study lasts, since a search comes back to them round after round."""


def _run_packed(packed: bytes, run: RunSpec, code: str | None = None) -> Outcome:
    """Make a run in a worker. `code` is the caller's `code_digest`, if the worker's could differ.

    Each run unpacks its own copy of the study, so the threads of one worker share nothing.
    """
    if code not in (None, code_digest()):
        raise RunError("a Dask worker has another version of classad-matchmaker, so its results could differ")
    study: Study = pickle.loads(zlib.decompress(packed))
    return study.simulate(run)


def in_this_process() -> AbstractContextManager[Workers]:
    return nullcontext(_one_by_one)


def _one_by_one(study: Study, runs: Sequence[RunSpec]) -> FinishedRuns:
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

    @contextmanager
    def runner() -> Iterator[Workers]:
        with ExitStack() as stack:
            yield _LocalWorkers(count or _usable_cores(), stack)

    return runner


class _LocalWorkers:
    """Processes that are started when they are first needed, and stopped when `stack` is closed."""

    def __init__(self, count: int, stack: ExitStack) -> None:
        self._count, self._stack = count, stack
        self._pool: ProcessPoolExecutor | None = None

    def __call__(self, study: Study, runs: Sequence[RunSpec]) -> FinishedRuns:
        if self._pool is None and min(self._count, len(runs)) <= 1:
            yield from _one_by_one(study, runs)
            return
        packed, pending, fruitless_tries = study.packed(), dict.fromkeys(runs), 0
        while pending:
            pending_before = len(pending)
            for run, outcome in self._until_one_dies(packed, list(pending)):
                del pending[run]
                yield run, outcome
            if pending:
                self._stack.close()
                self._pool = None
            fruitless_tries = fruitless_tries + 1 if len(pending) == pending_before else 0
            if fruitless_tries >= _MAX_CRASHES_IN_A_ROW:
                raise RunError(
                    f"a worker process died {_MAX_CRASHES_IN_A_ROW} times running; if memory is short, use fewer"
                )

    def _until_one_dies(self, packed: bytes, runs: Sequence[RunSpec]) -> FinishedRuns:
        pool = self._pool = self._pool or self._stack.enter_context(_process_pool(self._count))
        try:
            futures = {pool.submit(_run_packed, packed, run): run for run in runs}
        except BrokenProcessPool:
            return
        for future in as_completed(futures):
            if not isinstance(future.exception(), BrokenProcessPool):
                yield futures[future], future.result()


@contextmanager
def _process_pool(count: int) -> Iterator[ProcessPoolExecutor]:
    context = multiprocessing.get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    with ProcessPoolExecutor(count, context, _exit_with_parent, (theirs,)) as pool, theirs, ours:
        yield pool
        pool.shutdown()


def dask_cluster(address: str, on_waiting: Callable[[], None] | None = None) -> Runner:
    """Return a runner that uses the workers of the Dask scheduler at `address`.

    They need this package, in the same version. Dask moves the runs of a lost worker to another. `on_waiting` is
    called each time that the cluster is found to have no worker; the runs go on when one joins.
    """

    @contextmanager
    def runner() -> Iterator[Workers]:
        try:
            import distributed
        except ImportError:
            raise RunError(f"--dask needs Dask: {install_command('cluster')}") from None
        try:
            client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RunError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            yield partial(_run_on_dask, client, on_waiting)

    return runner


def _run_on_dask(
    client: Any, on_waiting: Callable[[], None] | None, study: Study, runs: Sequence[RunSpec]
) -> FinishedRuns:
    # A task, not `scatter`: scattered data dies with the worker that holds it.
    packed = client.submit(bytes, study.packed())
    futures = {client.submit(_run_packed, packed, run, code_digest(), pure=False): run for run in runs}
    finished: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    had_workers = True
    while futures:
        try:
            future = finished.get(timeout=_SECONDS_BETWEEN_LOOKS)
            outcome = future.result()
        except Empty:
            has_workers = _has_workers(client)
            if had_workers and not has_workers and on_waiting:
                on_waiting()
            had_workers = has_workers
        except ClassAdException:
            raise
        except Exception as error:
            raise RunError(f"the Dask cluster failed a run: {type(error).__name__}: {error}") from error
        else:
            yield futures.pop(future), outcome


def _has_workers(client: Any) -> bool:
    try:
        return bool(client.nthreads())
    except (OSError, AttributeError) as error:  # a client that has lost its scheduler sets it to None
        raise RunError(f"the Dask scheduler has gone: {error}") from error

"""Where the runs of a comparison are made: here, in local processes, or on a Dask cluster."""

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
from matchmaker.simulator.engine import simulate
from matchmaker.simulator.outcome import Outcome
from matchmaker.simulator.study.saved_runs import code_digest
from matchmaker.simulator.workloads import Workload
from matchmaker.snapshot import Snapshot
from matchmaker.snapshot.variants import Variant

_TRIES: Final = 3


class RunError(ClassAdException):
    """Runs could not be made, for a reason that is not in the input."""


class Task(NamedTuple):
    variant: int
    seed: int


class Study(NamedTuple):
    """What all the runs share."""

    snapshot: Snapshot
    variants: Sequence[Variant]
    workload: Workload
    hours: float

    def packed(self) -> bytes:
        return zlib.compress(pickle.dumps(self), 1)

    def run(self, task: Task) -> Outcome:
        variant = self.variants[task.variant]
        return simulate(self.snapshot, variant, self.workload, hours=self.hours, seed=task.seed)


Finished: TypeAlias = Generator[tuple[Task, Outcome], None, None]
Runner: TypeAlias = Callable[[Study, Sequence[Task]], Finished]


def _run_packed(packed: bytes, task: Task, code: str | None = None) -> Outcome:
    """Each run unpacks its own copy, so threads of one worker share nothing."""
    if code not in (None, code_digest()):
        raise RunError("a Dask worker has another version of classad-matchmaker, so its results could differ")
    study: Study = pickle.loads(zlib.decompress(packed))
    return study.run(task)


def in_this_process(study: Study, tasks: Sequence[Task]) -> Finished:
    for task in tasks:
        yield task, study.run(task)


def _end_with_parent(lifeline: Any) -> None:
    """A worker would otherwise finish its run after an interrupt, and outlive a parent that was killed."""

    def wait() -> None:
        try:
            lifeline.poll(None)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


def local_processes(count: int | None = None) -> Runner:
    """By default, one for each core that this process may use."""
    most = count or (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )

    def run(study: Study, tasks: Sequence[Task]) -> Finished:
        if min(most, len(tasks)) <= 1:
            yield from in_this_process(study, tasks)
            return
        left, packed, failures = dict.fromkeys(tasks), study.packed(), 0
        while left:
            for task, outcome in _until_a_process_dies(packed, list(left), min(most, len(left))):
                del left[task]
                failures = -1
                yield task, outcome
            if left and (failures := failures + 1) >= _TRIES:
                raise RunError(f"a worker process died {_TRIES} times running; if memory is short, use fewer")

    return run


def _until_a_process_dies(packed: bytes, tasks: Sequence[Task], count: int) -> Finished:
    context = multiprocessing.get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    with ProcessPoolExecutor(count, context, _end_with_parent, (theirs,)) as pool, theirs, ours:
        try:
            futures = {pool.submit(_run_packed, packed, task): task for task in tasks}
        except BrokenProcessPool:
            return
        for future in as_completed(futures):
            if not isinstance(future.exception(), BrokenProcessPool):
                yield futures[future], future.result()
        pool.shutdown()


def dask_cluster(address: str) -> Runner:
    """The workers need this package, in the same version. Dask moves the runs of a lost worker to another."""

    def run(study: Study, tasks: Sequence[Task]) -> Finished:
        try:
            import distributed
        except ImportError:
            raise RunError("--dask needs Dask: pip install 'classad-matchmaker[cluster]'") from None
        try:
            client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RunError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            # A task, not `scatter`: scattered data dies with the worker that holds it.
            packed = client.submit(bytes, study.packed())
            futures = {
                client.submit(_run_packed, packed, task, code_digest(), pure=False): task for task in tasks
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

    return run

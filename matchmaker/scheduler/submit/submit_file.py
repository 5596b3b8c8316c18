"""`SubmitFile`: one cluster of jobs, as the ad that they share and what each has of its own."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from classad import InputError
from matchmaker.config import platform_of
from matchmaker.scheduler.ad import Ad, Entry, same
from matchmaker.scheduler.submit import matching_commands as policy
from matchmaker.scheduler.submit import execution_commands as process
from matchmaker.scheduler.submit import unsupported as vocabulary
from matchmaker.scheduler.submit.queue_statement import Items, items_of, read_text
from matchmaker.scheduler.submit.launch import NODE_PLACEHOLDER
from matchmaker.scheduler.submit.macros import Macros
from matchmaker.scheduler.submit.execution_commands import Attributes
from matchmaker.scheduler.submit.reader import Place, Statement, statements
from matchmaker.scheduler.submit.submitter import Submitter

MAX_JOBS = 1_000_000

Step = Callable[[Macros], Attributes]
_STEPS: tuple[Step, ...] = (
    *(process.universe, process.directory, process.executable, process.arguments, process.environment),
    partial(process.stream, "In", ("input", "stdin")),
    partial(process.stream, "Out", ("output", "stdout")),
    partial(process.stream, "Err", ("error", "stderr")),
    *(process.event_log, process.transfers, process.signals),
    *(policy.requests, policy.plain, policy.rank, policy.retries, policy.accounting, policy.limits),
)
_COUNTERS = """CurrentHosts NumJobStarts NumJobCompletions NumRestarts NumSystemHolds TotalSuspensions
    LastSuspensionTime CumulativeSuspensionTime TransferInputSizeMB""".split()
_FRESH: Attributes = {
    "MyType": "Job",
    "TargetType": "Machine",
    "JobStatus": 1,
    "LeaveJobInQueue": False,
    "ExitBySignal": False,
    **dict.fromkeys(_COUNTERS, 0),
    **dict.fromkeys(("RemoteWallClockTime", "RemoteUserCpu", "RemoteSysCpu"), 0.0),
}
# Output is written in place as the job runs and no mail is sent, so these ask for nothing more.
_MOOT = {"stream_output", "stream_error", "stream_input", "notify_user", "when_to_transfer_output"}


class SubmitFile:
    """`macros` are read before the text's own lines. `warnings` is filled in by `build`."""

    def __init__(self, text: str, file: str = "<submit>", macros: Mapping[str, str] | None = None) -> None:
        given = "\n".join(f"{name} = {value}" for name, value in (macros or {}).items())
        self.file, self.text = file, f"{given}\n{text}"
        self._statements = [*statements(given, "<command line>"), *statements(text, file)]
        self.warnings: list[str] = []

    @classmethod
    def read(cls, path: str | os.PathLike[str], macros: Mapping[str, str] | None = None) -> SubmitFile:
        return cls(read_text(Path(path)), os.fspath(path), macros)

    def build(self, cluster: int, submitter: Submitter) -> tuple[Ad, list[Ad]]:
        platform = platform_of(submitter.settings)
        fixed = {"cluster": str(cluster), "clusterid": str(cluster), "node": NODE_PLACEHOLDER}
        macros = Macros(
            submitter, fixed | {"submit_file": self.file, "arch": platform.arch, "opsys": platform.opsys}
        )
        fresh = _FRESH | {"Owner": submitter.owner}
        shared, procs = Ad(), list[Ad]()
        for statement in _taken(self._statements, macros):
            if statement.keyword == "=":
                macros.define(statement)
                continue
            macros.place, macros.of_job = statement.place, {}
            items = items_of(statement, macros)
            if len(procs) + items.steps * len(items.rows) > MAX_JOBS:
                raise InputError(f"a submission holds at most {MAX_JOBS:,} jobs", *statement.place)
            procs += _jobs(items, macros, fresh, shared, len(procs))
        if not procs:
            queued = any(statement.keyword == "queue" for statement in self._statements)
            raise InputError("this queues no job" if queued else "there is no `queue` statement", self.file)
        self.warnings = list(_unused(macros))
        return shared, procs


def _taken(every: list[Statement], macros: Macros) -> Iterator[Statement]:
    """Less the branches of `if` that are not taken."""
    branches: list[
        tuple[bool, bool, Place]
    ] = []  # whether it is read, and whether all later ones are skipped
    for statement in every:
        keyword, reading = statement.keyword, not branches or branches[-1][0]
        if keyword in ("=", "queue"):
            if reading:
                yield statement
        elif keyword != "if" and not branches:
            raise InputError(f"this {keyword} has no if", *statement.place)
        elif keyword == "endif":
            branches.pop()
        else:
            settled = not reading if keyword == "if" else branches.pop()[1]
            taken = not settled and (keyword == "else" or _holds(statement, macros))
            branches.append((taken, settled or taken, statement.place))
    if branches:
        raise InputError("this if has no endif", *branches[-1][2])


def _holds(statement: Statement, macros: Macros) -> bool:
    text = macros.expand(statement.text, statement.place)
    words = text.removeprefix("!").split()
    if words and words[0].lower() == "defined":
        answer = len(words) > 1 and macros.text(words[1].lower()) is not None
    else:
        macros.defined["if"] = statement._replace(name="the condition", text=" ".join(words))
        answer = macros.boolean("if")
        del macros.defined["if"]
    return answer != text.startswith("!")


def _jobs(items: Items, macros: Macros, fresh: Attributes, shared: Ad, proc: int) -> Iterator[Ad]:
    maker: _Maker | None = None
    for index, row in items.rows if items.steps else ():
        macros.of_job = items.values(row) | {"itemindex": str(index), "row": str(index)}
        for step in range(items.steps):
            macros.of_job.update(process=str(proc), procid=str(proc), step=str(step))
            maker = maker or _Maker(macros, fresh, shared)
            yield maker.job()
            proc += 1


class _Maker:
    """The jobs of one `queue` statement. Only the steps that read a job's own variables are taken again."""

    def __init__(self, macros: Macros, fresh: Attributes, shared: Ad) -> None:
        self._macros, self._shared = macros, shared
        for name in {**macros.defined, **macros.of_job}:
            written = macros.defined.get(name)
            if cause := vocabulary.refusal(
                written.name if written else name, written.text if written else "?"
            ):
                raise InputError(cause, *(written or macros).place)
        self._fixed = Ad(fresh)
        self._varying: list[tuple[Step, set[str]]] = []
        for step in [*_STEPS, *policy.custom_attributes(macros)]:
            macros.varies = False
            found = step(macros)
            if macros.varies:
                self._varying.append((step, set()))
                continue
            self._fixed.set(**found)
            for _, overridden in self._varying:
                overridden.update(map(str.lower, found))
        macros.varies = False
        macros.text("requirements")
        self._own_requirements = macros.varies
        self._requirements: dict[object, tuple[str, Entry]] = {}
        self._apart: dict[str, tuple[str, Entry | None]] | None = None

    def job(self) -> Ad:
        job, shared = Ad(None, self._fixed), self._shared.own
        for step, overridden in self._varying:
            job.own |= {
                k: (n, e) for n, e in step(self._macros).items() if (k := n.lower()) not in overridden
            }
        if "my.requirements" not in self._macros.defined:
            job.own["requirements"] = self._requirements_of(job)
        if not shared:
            shared.update(job.entries())
        if self._apart is None:
            self._apart = {key: (name, None) for key, (name, _) in shared.items()} | self._fixed.own
            self._apart = {key: item for key, item in self._apart.items() if not same(item, shared.get(key))}
        own = self._apart | job.own
        job.own, job.parent = (
            {key: item for key, item in own.items() if not same(item, shared.get(key))},
            None,
        )
        return job

    def _requirements_of(self, job: Ad) -> tuple[str, Entry]:
        read = tuple(
            item for key, item in job.own.items() if key.startswith(("requ", "should", "jobuniverse"))
        )
        key = read, self._own_requirements and self._macros.text("requirements")
        if key not in self._requirements:
            self._requirements[key] = "Requirements", policy.requirements(self._macros, job)
        return self._requirements[key]


def _unused(macros: Macros) -> Iterator[str]:
    for key, statement in macros.defined.items():
        if key not in macros.used and key not in _MOOT and not vocabulary.asks_nothing(key, statement.text):
            likely = difflib.get_close_matches(key, macros.used, 1, 0.8)
            hint = f"; did you mean {likely[0]}?" if likely else ""
            yield str(
                InputError(
                    f"warning: {statement.name} is no command, and is never used{hint}", *statement.place
                )
            )

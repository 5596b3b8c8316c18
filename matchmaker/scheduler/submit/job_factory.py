"""Making the ads of one `queue` statement's jobs, with as little work for each job as possible."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Final, TypeAlias

from classad import InputError
from matchmaker.scheduler.model import Ad, Entry, Status, same_entry
from matchmaker.scheduler.submit.commands import Commands, JobAttrs
from matchmaker.scheduler.submit.container_commands import container_attrs
from matchmaker.scheduler.submit.execution_commands import (
    argument_attrs,
    directory_attrs,
    environment_attrs,
    event_log_attrs,
    executable_attrs,
    signal_attrs,
    stream_attrs,
    universe_attrs,
)
from matchmaker.scheduler.submit.matching_commands import (
    accounting_attrs,
    concurrency_limit_attrs,
    custom_attrs,
    rank_attrs,
    request_attrs,
    retry_attrs,
    simple_attrs,
)
from matchmaker.scheduler.submit.requirements import deciding_prefixes, requirements_of
from matchmaker.scheduler.submit.transfer_commands import plugin_attrs, transfer_attrs
from matchmaker.scheduler.submit.trial_commands import cuda_attrs, deferral_attrs, feature_attrs, site_attrs
from matchmaker.scheduler.submit.unsupported import doubt, is_htcondor_command, refusal

_Rule: TypeAlias = Callable[[Commands], JobAttrs]

# Where two rules make the same attribute, the later one wins.
_RULES: Final[tuple[_Rule, ...]] = (
    universe_attrs,
    directory_attrs,
    executable_attrs,
    argument_attrs,
    environment_attrs,
    partial(stream_attrs, "In", ("input", "stdin")),
    partial(stream_attrs, "Out", ("output", "stdout")),
    partial(stream_attrs, "Err", ("error", "stderr")),
    event_log_attrs,
    transfer_attrs,
    signal_attrs,
    request_attrs,
    simple_attrs,
    rank_attrs,
    retry_attrs,
    accounting_attrs,
    concurrency_limit_attrs,
)
_TRIAL_RULES: Final[tuple[_Rule, ...]] = (
    partial(site_attrs, forced=False),
    *_RULES,
    container_attrs,
    plugin_attrs,
    deferral_attrs,
    cuda_attrs,
    feature_attrs,
    partial(site_attrs, forced=True),
)
_NEW_JOB: Final[JobAttrs] = {
    "MyType": "Job",
    "TargetType": "Machine",
    "JobStatus": int(Status.IDLE),
    "LeaveJobInQueue": False,
    "ExitBySignal": False,
    **dict.fromkeys(
        ("CurrentHosts", "NumJobStarts", "NumJobCompletions", "NumRestarts", "NumSystemHolds"), 0
    ),
    **dict.fromkeys(("TotalSuspensions", "LastSuspensionTime", "CumulativeSuspensionTime"), 0),
    "TransferInputSizeMB": 0,
    **dict.fromkeys(("RemoteWallClockTime", "RemoteUserCpu", "RemoteSysCpu"), 0.0),
}


class JobFactory:
    """Makes the jobs of one `queue` statement, each for the variables that `commands` has at the time.

    Every rule is applied once, for the first job. Only those that turn out to read a job's own variables are
    applied again for each job. The cluster's first job fills the empty `cluster_ad`.
    """

    def __init__(self, commands: Commands, cluster_ad: Ad) -> None:
        self._commands, self._cluster_ad = commands, cluster_ad
        is_trial = commands.submitter.is_trial
        if is_trial:
            _pass_over_unsupported(commands)
        else:
            _refuse_unsupported(commands)
        self._fixed = Ad(_NEW_JOB | {"Owner": commands.submitter.owner})
        self._varying: list[tuple[_Rule, set[str]]] = []
        """Each rule that depends on the job, with the attributes that later, fixed rules override."""
        macros = commands.macros
        custom: list[_Rule] = [
            partial(custom_attrs, key)
            for key in commands.definitions
            if key.startswith("my.") and key.removeprefix("my.").isidentifier()
        ]
        for rule in [*(_TRIAL_RULES if is_trial else _RULES), *custom]:
            macros.varies = False
            attrs = rule(commands)
            if macros.varies:
                self._varying.append((rule, set()))
                continue
            self._fixed.set(**attrs)
            for _, overridden in self._varying:
                overridden.update(map(str.lower, attrs))
        macros.varies = False
        commands.text("requirements")
        self._requirements_vary = macros.varies
        self._needs_requirements = "my.requirements" not in commands.definitions
        self._deciding_prefixes = deciding_prefixes(self._fixed, commands.submitter)
        self._requirements: dict[object, tuple[str, Entry]] = {}
        self._fixed_differences: dict[str, tuple[str, Entry | None]] | None = None

    def make_job(self) -> Ad:
        """Return an ad with only the attributes in which the present job differs from the cluster's ad."""
        job, shared = Ad(None, self._fixed), self._cluster_ad.own
        for rule, overridden in self._varying:
            for name, entry in rule(self._commands).items():
                if (key := name.lower()) not in overridden:
                    job.own[key] = name, entry
        if self._needs_requirements:
            job.own["requirements"] = self._requirements_of(job)
        if not shared:
            shared.update(job.entries())
        if self._fixed_differences is None:
            # An entry of None hides an attribute that only the cluster's first job has.
            hidden: dict[str, tuple[str, Entry | None]] = {
                key: (name, None) for key, (name, _) in shared.items()
            }
            fixed = (hidden | self._fixed.own).items()
            self._fixed_differences = {
                key: item for key, item in fixed if not same_entry(item, shared.get(key))
            }
        own = self._fixed_differences | job.own
        job.own = {key: item for key, item in own.items() if not same_entry(item, shared.get(key))}
        job.parent = None
        return job

    def _requirements_of(self, job: Ad) -> tuple[str, Entry]:
        """Return the job's item for `Requirements`. Jobs that agree in all that decides it share one."""
        deciding = tuple(item for key, item in job.own.items() if key.startswith(self._deciding_prefixes))
        key = deciding, self._commands.text("requirements") if self._requirements_vary else None
        if key not in self._requirements:
            self._requirements[key] = "Requirements", requirements_of(job, self._commands)
        return self._requirements[key]


def _pass_over_unsupported(commands: Commands) -> None:
    """Read each command that our scheduler lacks, so that neither it nor its macros count as unused."""
    for key in filter(is_htcondor_command, commands.names()):
        if cause := doubt(key, commands.text(key) or ""):
            commands.warn(key, cause)


def _refuse_unsupported(commands: Commands) -> None:
    for key, name in commands.names().items():
        definition = commands.definitions.get(key)
        # A variable has a value for each job, so it never counts as turning a feature off.
        if cause := refusal(name, definition.value.string if definition else f"$({name})"):
            raise InputError(cause, *commands.origin_of(key))

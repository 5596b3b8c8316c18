"""Making the ads of one `queue` statement's jobs, with as little work for each job as possible."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Final

from classad import InputError
from matchmaker.scheduler.model import Ad, Entry, Status, same_entry
from matchmaker.scheduler.submit.commands import Commands, JobAttrs, Rule
from matchmaker.scheduler.submit.container_commands import container_attrs
from matchmaker.scheduler.submit.ec2_commands import ec2_rules
from matchmaker.scheduler.submit.execution_commands import (
    argument_attrs,
    directory_attrs,
    environment_attrs,
    event_log_attrs,
    executable_attrs,
    runs_in_a_cloud,
    signal_attrs,
    universe_attrs,
)
from matchmaker.scheduler.submit.matching_commands import (
    accounting_attrs,
    concurrency_limit_attrs,
    custom_attrs,
    hold_attrs,
    lease_attrs,
    priority_attrs,
    rank_attrs,
    retry_attrs,
)
from matchmaker.scheduler.submit.plain_commands import plain_rules
from matchmaker.scheduler.submit.request_commands import (
    gpu_attrs,
    image_size_attrs,
    request_attrs,
    requested_resources,
)
from matchmaker.scheduler.submit.requirements import deciding_prefixes, requirements_of
from matchmaker.scheduler.submit.retry_requests import retry_request_attrs
from matchmaker.scheduler.submit.scheduler_limits import limit_checks
from matchmaker.scheduler.submit.site_attrs import site_attrs
from matchmaker.scheduler.submit.transfer_commands import (
    STREAMS,
    checkpoint_attrs,
    input_attrs,
    mode_attrs,
    output_attrs,
    plugin_attrs,
    remap_attrs,
    size_attrs,
    stream_attrs,
)
from matchmaker.scheduler.submit.trial_commands import cuda_attrs, deferral_attrs, mail_check, universe_check
from matchmaker.scheduler.submit.unsupported import doubt, is_htcondor_command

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
    **dict.fromkeys(("RemoteWallClockTime", "RemoteUserCpu", "RemoteSysCpu"), 0.0),
}


def _rules(commands: Commands) -> Iterator[Rule]:
    """Yield the rules for one `queue` statement. Where two make the same attribute, the later one wins."""
    is_trial = commands.submitter.is_trial
    yield from (_pass_over_unsupported, mail_check, universe_check) if is_trial else limit_checks(commands)
    yield partial(site_attrs, forced=False)
    yield from (universe_attrs, directory_attrs, executable_attrs, argument_attrs, environment_attrs)
    yield from (partial(stream_attrs, stream) for stream in STREAMS)
    yield from (event_log_attrs, signal_attrs)
    yield from (mode_attrs, input_attrs, size_attrs, output_attrs, remap_attrs, checkpoint_attrs)
    yield from (partial(request_attrs, resource) for resource in requested_resources(commands))
    yield from (retry_request_attrs, image_size_attrs, gpu_attrs)
    yield from plain_rules(commands)
    yield from (priority_attrs, lease_attrs, hold_attrs, rank_attrs, retry_attrs)
    yield from (accounting_attrs, concurrency_limit_attrs)
    if is_trial:  # all that these read is otherwise refused
        yield from (container_attrs, plugin_attrs, deferral_attrs, cuda_attrs)
    elif runs_in_a_cloud(commands):
        yield from ec2_rules()
    yield partial(site_attrs, forced=True)
    for key in commands.definitions:
        if key.startswith("my.") and key.removeprefix("my.").isidentifier():
            yield partial(custom_attrs, key)


class JobFactory:
    """Makes the jobs of one `queue` statement, each for the variables that `commands` has at the time.

    Every rule is applied once, for the first job. Only those that turn out to read a job's own variables are
    applied again for each job. The cluster's first job fills the empty `cluster_ad`.

    A rule that refuses the first job leaves its error with `commands`, and the other rules go on.
    """

    def __init__(self, commands: Commands, cluster_ad: Ad) -> None:
        self._commands, self._cluster_ad = commands, cluster_ad
        self._fixed = Ad(_NEW_JOB | {"Owner": commands.submitter.owner})
        self._varying: list[tuple[Rule, set[str]]] = []
        """Each rule that depends on the job, with the attributes that later, fixed rules override."""
        macros = commands.macros
        for rule in _rules(commands):
            macros.varies = False
            try:
                attrs = rule(commands) or {}
            except InputError as error:
                commands.refuse(error)
                continue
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
        if commands.has("requirements") and not self._needs_requirements:
            commands.warn("requirements", "does nothing beside +Requirements, which replaces it")
        self._deciding_prefixes = deciding_prefixes(self._fixed)
        self._requirements: dict[object, tuple[str, Entry]] = {}
        self._fixed_differences: dict[str, tuple[str, Entry | None]] | None = None

    def make_job(self) -> Ad:
        """Return an ad with only the attributes in which the present job differs from the cluster's ad."""
        job, shared = Ad(None, self._fixed), self._cluster_ad.own
        for rule, overridden in self._varying:
            for name, entry in (rule(self._commands) or {}).items():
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
            commands.doubt(key, cause)

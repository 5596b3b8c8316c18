"""What our own scheduler refuses or does not act on, though condor_submit takes it. A trial skips all of this.

The commands that are refused whatever their value are listed in `unsupported`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Final

from classad import InputError
from matchmaker.scheduler.model import EC2, GRID, GRID_RESOURCES, PARALLEL, URL, VANILLA, Ad, resource_named
from matchmaker.scheduler.submit.commands import Commands
from matchmaker.scheduler.submit.execution_commands import runs_in_a_cloud, universe_name, universe_of
from matchmaker.scheduler.submit.transfer_commands import listed_files, output_remaps, transfer_mode
from matchmaker.scheduler.submit.unsupported import NO_MAIL, NO_URLS, no_effect, refusal

_UNIVERSES: Final = ("vanilla", "parallel", "grid")
_NEED_A_SANDBOX: Final = """transfer_output_remaps preserve_relative_paths transfer_checkpoint_files
    max_transfer_input_mb max_transfer_output_mb""".split()
_NEED_THE_GRID: Final = ("grid_resource", "batch_queue", "batch_project", "batch_runtime")
_NEED_A_PROCESS: Final = """arguments environment getenv input output error request_cpus request_memory request_gpus
    batch_queue batch_project batch_runtime""".split()
_NEED_A_SLOT: Final = """rank checkpoint_exit_code retry_request_memory retry_request_memory_max
    retry_request_memory_increase erase_output_and_error_on_restart job_lease_duration
    job_max_vacate_time max_job_retirement_time keep_claim_idle kill_sig kill_sig_timeout""".split()


def limit_checks(commands: Commands) -> Iterator[Callable[[Commands], None]]:
    """Yield the checks for one `queue` statement. Each raises at most one refusal, so that all can be listed."""
    yield from (partial(_check_command, key, name) for key, name in commands.names().items())
    yield from (_check_universe, _check_machine_count, _check_concurrency_limits, _check_notification)
    yield from (_check_inputs, _check_outputs, _check_remaps, _check_log, _check_other_commands)


def _check_command(key: str, name: str, commands: Commands) -> None:
    definition = commands.definitions.get(key)
    # A variable has a value for each job, so it never counts as turning a feature off.
    value = definition.value.string if definition else f"$({name})"
    if cause := refusal(name, value):
        raise InputError(cause, *commands.origin_of(key))
    if "$$(" in value and universe_of(commands) == GRID:
        raise commands.error(key, "cannot use $$(...) in the grid universe, where a job has no slot")
    if definition and (reason := no_effect(key)) and commands.text(key):
        commands.warn(key, f"does nothing here: {reason}")


def _check_universe(commands: Commands) -> None:
    name, universe = universe_name(commands), universe_of(commands)
    if name not in _UNIVERSES and name not in map(str, (VANILLA, PARALLEL, GRID)):
        raise commands.error("universe", f"= {name} is not supported; there are {', '.join(_UNIVERSES)}")
    resource = commands.text("grid_resource") if universe == GRID else None
    if resource and resource_named(resource) is None:
        forms = (f"`{name} https://HOST`" if name == EC2 else f"`{name}`" for name in GRID_RESOURCES)
        raise commands.error("grid_resource", f"must be {' or '.join(forms)}")


def _check_machine_count(commands: Commands) -> None:
    command = commands.spelling("machine_count", "node_count")
    if commands.text(command) and universe_of(commands) != PARALLEL:
        raise commands.error(
            command, "and universe = parallel go together; for cores on one machine, use request_cpus"
        )


def _check_concurrency_limits(commands: Commands) -> None:
    command = commands.spelling("concurrency_limits", "concurrency_limits_expr")
    if universe_of(commands) in (PARALLEL, GRID) and commands.text(command):
        raise commands.error(command, "is supported in the vanilla universe only")


def _check_notification(commands: Commands) -> None:
    if (commands.text("notification") or "never").lower() != "never":
        raise commands.error("notification", f"is not supported: {NO_MAIL}")


def _check_inputs(commands: Commands) -> None:
    files = listed_files(commands, "transfer_input_files")
    _refuse_urls(commands, "transfer_input_files", files)
    _warn_of_far_files(commands, "transfer_input_files", files)


def _check_outputs(commands: Commands) -> None:
    if _why_in_place(commands):
        _warn_of_far_files(commands, "transfer_output_files", listed_files(commands, "transfer_output_files"))


def _check_remaps(commands: Commands) -> None:
    _refuse_urls(commands, "transfer_output_remaps", list(output_remaps(commands).values()))


def _check_log(commands: Commands) -> None:
    if "$$(" in (commands.text("log") or ""):
        commands.warn("log", "keeps $$(...) in its name, since it is written before the job has a slot")


def _refuse_urls(commands: Commands, command: str, places: list[str]) -> None:
    if url := next(filter(URL.match, places), None):
        raise commands.error(command, f"is not supported for {url}: {NO_URLS}")


def _warn_of_far_files(commands: Commands, command: str, files: list[str]) -> None:
    """A job that runs in place finds the files of its initial directory all the same."""
    if any("/" in file.removeprefix("./") for file in files) and (reason := _why_in_place(commands)):
        commands.warn(command, f"moves no file: {reason}")


def _check_other_commands(commands: Commands) -> None:
    is_grid = universe_of(commands) == GRID
    for command in filter(commands.has, _NEED_A_SLOT if is_grid else _NEED_THE_GRID):
        commands.warn(command, f"does nothing {'in' if is_grid else 'outside'} the grid universe")
    if runs_in_a_cloud(commands):
        for command in filter(commands.has, _NEED_A_PROCESS):
            commands.warn(command, "does nothing for an EC2 job, which is a whole instance")
    else:
        for command in (name for name in commands.names() if name.startswith("ec2_")):
            commands.macros.used.add(command)
            commands.warn(command, "does nothing without grid_resource = ec2")
    if reason := _why_in_place(commands):
        for command in filter(commands.has, _NEED_A_SANDBOX):
            commands.warn(command, f"does nothing: {reason}")


def _why_in_place(commands: Commands) -> str | None:
    """Say why the job gets no sandbox. Every slot here shares the submitter's files, so `IF_NEEDED` gets none."""
    if universe_of(commands) == GRID:
        return "a grid job runs in place"
    forced = commands.entry("my.shouldtransferfiles")
    mode = transfer_mode(commands) if forced is None else Ad({"Mode": forced}).text("Mode").upper()
    return None if mode == "YES" else "the job runs in place unless should_transfer_files = YES"

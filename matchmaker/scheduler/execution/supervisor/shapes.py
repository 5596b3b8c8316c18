"""The shapes of a task's records. The supervisor only checks its types against these, and never loads them."""

from typing import Required, TypedDict


class SandboxPlan(TypedDict):
    """The transfers of a task. Names in lists are as the user wrote them, and a list of None is not given."""

    iwd: str
    inputs: list[str]
    executable: str  # its name in the sandbox, or empty if it is not transferred
    outputs: list[str] | None
    never_outputs: list[str]
    streams: list[str]
    remaps: dict[str, str]
    preserve: bool
    success_code: int | None
    checkpoint_files: list[str] | None
    saves_on_eviction: bool
    spool: str
    max_input_mb: int  # negative for no limit
    max_output_mb: int
    draft_name: str  # what an output is called until it is whole


class TaskRecord(TypedDict):
    """What to run."""

    argv: list[str]
    executable: str  # as the user knows it, for messages
    env: dict[str, str]
    cwd: str
    stdin: str
    stdout: str
    stderr: str
    appends: bool
    checkpoint_code: int | None
    last_checkpoint: int
    kill_signal: int
    scratch: str
    ads: dict[str, str]  # files for the scratch folder
    sandbox: SandboxPlan | None
    lease: float
    lease_file: str
    host: str
    boot: str


class Result(TypedDict, total=False):
    """How a task ended."""

    ending: Required[str]  # the value of an `Ending`
    started: bool
    status: int  # the exit code, or minus the signal
    reason: str
    code: int
    subcode: int | None
    user_cpu: float
    system_cpu: float
    resident_kib: Required[int]
    time: float
    bytes_received: int
    bytes_sent: int


class Progress(TypedDict, total=False):
    """How far a task has come."""

    waiting: str  # what is full
    checkpoint: int
    checkpoint_time: int
    exit: Result  # kept while the outputs are on their way
    unsynced_in: str | None  # the boot whose memory may hold the only copy of those

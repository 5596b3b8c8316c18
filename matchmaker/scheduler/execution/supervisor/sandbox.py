"""File transfer for one task: inputs into its scratch folder, checkpoints to the spool, and outputs home."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from .faults import (
    FAILED_TO_CHECKPOINT,
    MAX_INPUT_EXCEEDED,
    MAX_OUTPUT_EXCEEDED,
    TRANSFER_INPUT_ERROR,
    TRANSFER_OUTPUT_ERROR,
    JobFault,
    blaming_the_job,
)
from .shapes import SandboxPlan
from .spool import Spool
from .task_folder import read_record, write_record
from .transfer import Item, copy, deliver, items_of, remapped, require_room, sync

_CATALOG = "catalog.json"  # the size and time of each file that came in and is no output unless it changes


class Sandbox:
    """The scratch folder of a task whose files are transferred.

    Each method may be repeated, after a kill or once a full disk has room. `heed` is called between pieces of work.
    """

    def __init__(self, folder: str, scratch: str, plan: SandboxPlan, heed: Callable[[], None]) -> None:
        self._catalog = f"{folder}/{_CATALOG}"
        self._scratch, self._plan, self._heed = scratch, plan, heed
        self._spool = Spool(plan["spool"])

    def fetch_inputs(self) -> int:
        """Copy in the inputs, and over them what earlier runs saved. Return the number of bytes."""
        plan, items = self._plan, list[Item]()
        for entry in plan["inputs"]:
            with blaming_the_job(
                f"transfer the input {os.path.join(plan['iwd'], entry)}", TRANSFER_INPUT_ERROR
            ):
                items += items_of(entry, plan["iwd"], preserve=plan["preserve"])
        saved = self._spool.items()
        items += saved
        if fault := _too_large(items, plan["max_input_mb"], "input", MAX_INPUT_EXCEEDED):
            raise fault
        size = _size_of(items)
        _check_room(self._scratch, size, held=0, what="inputs", hold_code=TRANSFER_INPUT_ERROR)
        for item in items:
            with blaming_the_job(f"transfer the input {item.source}", TRANSFER_INPUT_ERROR):
                copy(item, f"{self._scratch}/{item.name}", self._heed)
        if plan["executable"]:
            with suppress(FileNotFoundError):  # it was a pipe; starting it will fail
                os.chmod(f"{self._scratch}/{plan['executable']}", 0o755)
        catalog = self._top_files()
        for item in saved:
            catalog.pop(item.name, None)
        write_record(self._catalog, catalog, durable=True)
        return size

    def _top_files(self) -> dict[str, list[int]]:
        """Return the size and time of each file at the top of the scratch folder."""
        with os.scandir(self._scratch) as entries:
            statuses = {entry.name: entry.stat() for entry in entries if os.path.isfile(entry.path)}
        return {name: [status.st_size, status.st_mtime_ns] for name, status in statuses.items()}

    def _outputs(self, listed: list[str] | None, faults: list[JobFault]) -> list[Item]:
        """Return these outputs, or with no list the new and changed files, and the standard streams."""
        plan, items = self._plan, list[Item]()
        if listed is None:
            listed = []
            with _noting(faults, "look for outputs"):
                catalog = read_record(self._catalog, {})
                changed = {name for name, state in self._top_files().items() if state != catalog.get(name)}
                listed = sorted(changed - {plan["executable"]})
        streams = [name for name in plan["streams"] if os.path.exists(f"{self._scratch}/{name}")]
        for entry in dict.fromkeys([*listed, *streams]):
            with _noting(faults, f"transfer the output {entry}"):
                for item in items_of(entry, self._scratch, preserve=plan["preserve"]):
                    if item.name not in plan["never_outputs"]:
                        items.append(item)
        return items

    def save_checkpoint(self) -> None:
        listed = self._plan["checkpoint_files"]
        try:
            self._save(self._plan["outputs"] if listed is None else listed)
        except JobFault as fault:
            raise JobFault(f"The checkpoint was not saved. {fault}", FAILED_TO_CHECKPOINT, -1) from None

    def save_outputs(self) -> None:
        """Keep an evicted job's outputs for its next run."""
        self._save(self._plan["outputs"])

    def _save(self, listed: list[str] | None) -> None:
        faults: list[JobFault] = []
        items = self._outputs(listed, faults)
        if faults:
            raise faults[0]
        with blaming_the_job("keep the job's files for its next run", TRANSFER_OUTPUT_ERROR):
            spool, size = self._plan["spool"], _size_of(items)
            os.makedirs(spool, 0o700, exist_ok=True)
            shares_disk = os.stat(spool).st_dev == os.stat(self._scratch).st_dev
            held = _disk_usage(spool) + (_disk_usage(self._scratch) if shares_disk else 0)
            _check_room(spool, size, held=held, what="files to keep", hold_code=TRANSFER_OUTPUT_ERROR)
            self._spool.save(items, self._heed)

    def deliver_outputs(self, status: int, on_synced: Callable[[], None]) -> int:
        """Send the outputs of a job that exited with this status home, and return the number of bytes.

        A fault is raised only when all the others have arrived. `on_synced` is called as soon as a power cut can no
        longer damage the sandbox's copies.
        """
        plan, faults = self._plan, list[JobFault]()
        has_failed = plan["success_code"] not in (None, status)
        items = self._outputs([] if has_failed else plan["outputs"], faults)
        if fault := _too_large(items, plan["max_output_mb"], "output", MAX_OUTPUT_EXCEEDED):
            faults.insert(0, fault)
            items = self._outputs([], faults)
        _sync_all([self._scratch, *(item.source for item in items)])
        on_synced()
        folders = set()
        for item in items:
            with _noting(faults, f"transfer the output {item.name}"):
                name = remapped(item.name, plan["remaps"])
                path = os.path.join(plan["iwd"], name)
                with blaming_the_job(f"transfer the output {item.name} to {path}", TRANSFER_OUTPUT_ERROR):
                    if not os.path.isabs(name):
                        os.makedirs(os.path.dirname(path), exist_ok=True)
                    deliver(item, path, plan["draft_name"], self._heed)
                    folders.add(os.path.dirname(os.path.realpath(path)))
        _sync_all(folders)
        if faults:
            raise faults[0]
        return _size_of(items)


@contextmanager
def _noting(faults: list[JobFault], attempt: str) -> Iterator[None]:
    try:
        with blaming_the_job(attempt, TRANSFER_OUTPUT_ERROR):
            yield
    except JobFault as fault:
        faults.append(fault)


def _sync_all(paths: Iterable[str]) -> None:
    for path in paths:
        with suppress(PermissionError, FileNotFoundError):  # whether it can be transferred is found out apart
            sync(path)


def _size_of(items: Iterable[Item]) -> int:
    return sum(item.size for item in items)


def _too_large(items: Iterable[Item], limit_mb: int, kind: str, hold_code: int) -> JobFault | None:
    if limit_mb < 0 or (size := _size_of(items)) <= limit_mb * 2**20:
        return None
    return JobFault(f"The {kind}s, of {size:,} bytes, exceed max_transfer_{kind}_mb = {limit_mb}", hold_code)


def _check_room(folder: str, size: int, *, held: int, what: str, hold_code: int) -> None:
    """Hold the job if waiting for room would be in vain. Its own files take `held` bytes of the disk."""
    disk = os.statvfs(folder)
    if 0 < disk.f_blocks * disk.f_frsize < size + held:
        reason = f"The {what}, of {size:,} bytes, can never fit on the disk that holds {folder}"
        raise JobFault(reason, hold_code, errno.ENOSPC)
    require_room(folder, size)


def _disk_usage(root: str) -> int:
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(root) for name in names)
    return sum({status.st_ino: status.st_blocks * 512 for status in map(os.lstat, paths)}.values())

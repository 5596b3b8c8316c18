"""HTCondor's rules for what a list of files stands for and what each is then called, and copying such files."""

import errno
import filecmp
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

_CHUNK_BYTES = 1 << 24
_MAX_REMAPS = 128  # HTCondor's MAX_REMAP_RECURSIONS


class Item(NamedTuple):
    """A file or folder to transfer. `name` is its path at the other end, relative to the folder that receives it."""

    source: str
    name: str
    mode: int
    size: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def items_of(entry: str, base: str, *, preserve: bool) -> Iterator[Item]:
    """Yield what one entry of a list stands for, each folder before its contents.

    An entry arrives under its last name, or with `preserve` under its whole path if that is relative. One that ends
    in a slash stands for the folder's contents alone. Sockets, pipes, and broken links within a
    folder are passed over. An error within a folder is raised at the end, after all the rest.
    """
    is_preserved = preserve and not os.path.isabs(entry)
    name = os.path.normpath(entry if is_preserved else os.path.basename(entry))
    if name.split("/")[0] == "..":
        raise OSError(errno.EPERM, "its name would lead out of the folder that receives it")
    parts = name.split("/")
    for parent in ("/".join(parts[:depth]) for depth in range(1, len(parts))):
        yield Item(f"{base}/{parent}", parent, os.stat(f"{base}/{parent}").st_mode, 0)
    top = os.path.join(base, entry)
    pending, errors = [(top, name)], []
    for source, name in pending:
        try:
            status = os.stat(source)
            if stat.S_ISDIR(status.st_mode):
                if os.path.islink(source):
                    raise OSError(errno.EISDIR, f"{name} is a link to a folder, which is not transferred")
                if name != ".":
                    yield Item(source, name, status.st_mode, 0)
                for child in sorted(os.listdir(source)):
                    pending.append((os.path.join(source, child), child if name == "." else f"{name}/{child}"))
            elif not (stat.S_ISSOCK(status.st_mode) or stat.S_ISFIFO(status.st_mode)):
                yield Item(source, name, status.st_mode, status.st_size)
        except OSError as error:
            if source == top or error.errno not in (errno.ENOENT, errno.ELOOP):
                errors.append(error)
    if errors:
        raise errors[0]


def remapped(name: str, remaps: Mapping[str, str], depth: int = 0) -> str:
    """Return where an output goes. A remap also moves what lies in a folder, and its result is remapped again."""
    if depth > _MAX_REMAPS:
        raise OSError(errno.EPERM, "transfer_output_remaps lead round in a circle")
    if name in remaps:
        return remapped(remaps[name], remaps, depth + 1)
    parent, _, last = name.rpartition("/")
    return f"{remapped(parent, remaps, depth)}/{last}" if parent else name


def sync(path: str) -> None:
    """Put a file, or a folder's list of names, on the disk."""
    if not (os.path.isfile(path) or os.path.isdir(path)):
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def require_room(folder: str, size: int) -> None:
    """Fail as on a full disk before a copy that cannot be finished, which would fill it for other jobs."""
    disk = os.statvfs(folder)
    if disk.f_blocks and size > disk.f_bavail * disk.f_frsize:  # some file systems tell no size
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), folder)


def make_folder(path: str, mode: int) -> None:
    """Make a folder if there is none. It is always open to its owner, who has yet to fill it."""
    if not os.path.isdir(path):
        os.mkdir(path)
        os.chmod(path, stat.S_IMODE(mode) | 0o700 | (os.stat(path).st_mode & stat.S_ISGID))


def copy(item: Item, path: str, heed: Callable[[], None], *, durable: bool = False) -> None:
    """Copy an item to a path of ours, replacing any file there. `heed` is called now and then, and may raise."""
    if item.is_folder:
        make_folder(path, item.mode)
        return
    with suppress(FileNotFoundError):
        os.unlink(path)
    _write(item, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), path, heed, durable=durable)
    with suppress(PermissionError):  # some file systems have no modes
        os.chmod(path, item.mode & 0o777)


def _write(item: Item, descriptor: int, path: str, heed: Callable[[], None], *, durable: bool) -> None:
    try:
        with open(descriptor, "wb") as target, open(item.source, "rb") as source:
            left = os.fstat(source.fileno()).st_size  # a device, or a file that still grows, might never end
            while left and (chunk := source.read(min(left, _CHUNK_BYTES))):
                heed()
                left -= target.write(chunk)
            if durable:
                target.flush()
                os.fsync(descriptor)
    except OSError as error:
        error.filename = error.filename or path
        raise


def deliver(item: Item, path: str, draft_name: str, heed: Callable[[], None]) -> None:
    """Put an output among the user's files, so that it appears whole. The source stays, so this can be repeated."""
    path = os.path.realpath(path)  # HTCondor writes through a link
    if item.is_folder:
        make_folder(path, item.mode)
    elif not os.path.exists(path):
        _replace(item, path, draft_name, heed)
    elif not os.path.isfile(path):  # a device or a pipe
        _overwrite(item, path, heed)
    elif not os.path.samefile(item.source, path):
        if not os.access(path, os.W_OK):
            if filecmp.cmp(item.source, path, shallow=False):  # this very output, from an earlier try
                return
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), path)
        try:
            _replace(item, path, draft_name, heed)
        except PermissionError:  # the file is open to us, and its folder is not
            if not os.access(item.source, os.R_OK):
                raise
            _overwrite(item, path, heed)


def _overwrite(item: Item, path: str, heed: Callable[[], None]) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_TRUNC | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    _write(item, descriptor, path, heed, durable=os.path.isfile(path))


def _replace(item: Item, path: str, draft_name: str, heed: Callable[[], None]) -> None:
    draft = f"{os.path.dirname(path)}/{draft_name}"
    with suppress(OSError):
        os.unlink(draft)
    try:
        if not (_may_link(item, os.path.dirname(path)) and link(item, draft)):
            require_room(os.path.dirname(path), item.size)
            copy(item, draft, heed, durable=True)
        os.replace(draft, path)
    except OSError as error:
        error.filename = path
        raise
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _may_link(item: Item, folder: str) -> bool:
    """A file with other names may be one of the user's, and a folder may give new files its own group or ACL."""
    status = os.lstat(item.source)
    if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1 or os.stat(folder).st_mode & stat.S_ISGID:
        return False
    try:
        return not any("acl" in name for name in os.listxattr(folder))
    except OSError:
        return True


def link(item: Item, path: str) -> bool:
    """Give a file a second name, which takes no time and no room. Return False if it has to be copied."""
    try:
        os.link(item.source, path)
    except OSError:
        return False
    return True

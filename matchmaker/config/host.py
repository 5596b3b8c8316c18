"""What HTCondor would detect on the machine that this process runs on."""

from __future__ import annotations

import os
import pwd
import socket
from functools import cache
from typing import NamedTuple

from matchmaker.config.config import Config


class Platform(NamedTuple):
    """What a job requires of a slot unless it says otherwise."""

    arch: str
    opsys: str
    filesystem_domain: str


def this_machine() -> dict[str, str]:
    """Return the facts that we detect, by the names of their macros. The cores are those that we may use."""
    host = socket.gethostname()
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return {
        **dict.fromkeys(("DETECTED_CPUS", "DETECTED_CORES", "DETECTED_CPUS_LIMIT"), str(cpus)),
        "DETECTED_MEMORY": str(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20),
        "FULL_HOSTNAME": host,
        "HOSTNAME": host.partition(".")[0],
        "ARCH": _arch(),
        "OPSYS": _opsys(),
    }


def local_config(path: str | os.PathLike[str] | None = None) -> Config:
    """Return the config of a pool on this machine: the facts detected here, and then the file, if any."""
    # These limits pace file transfers, and our scheduler makes none.
    ours = {"SCHEDD_ENABLE_PER_USER_MATCH_LIMITS": "False"}
    config = Config().with_values(this_machine() | ours, "<detected>")
    return config if path is None else config.with_file(path)


def platform_of(config: Config) -> Platform:
    """Return this machine's platform as HTCondor names it, or what the config says instead."""
    return Platform(
        arch=config.explicit("ARCH") or _arch(),
        opsys=config.explicit("OPSYS") or _opsys(),
        filesystem_domain=config.explicit("FILESYSTEM_DOMAIN") or host_name(config),
    )


def host_name(config: Config) -> str:
    """Return `FULL_HOSTNAME` if the config sets it, or else this machine's name."""
    return config.explicit("FULL_HOSTNAME") or socket.gethostname()


def uid_domain(config: Config) -> str:
    """Return `UID_DOMAIN` if the config sets it, or else the host's name."""
    return config.explicit("UID_DOMAIN") or host_name(config)


@cache
def current_user() -> str:
    """Return the name of the user that this process runs as."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container that runs under a number with no name
        return f"uid{os.getuid()}"


def _arch() -> str:
    return os.uname().machine.replace("x86_64", "X86_64")


def _opsys() -> str:
    return os.uname().sysname.upper().replace("DARWIN", "macOS")

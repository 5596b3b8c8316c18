"""Turning a job ad into the instance that EC2 is asked for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final

from matchmaker.config import split_words
from matchmaker.scheduler.grid.job_request import CannotStart
from matchmaker.scheduler.model import MAX_USER_DATA_BYTES, HoldCode, Job
from matchmaker.scheduler.storage import RecordKind, SqliteStore

_PLAIN_PARAMETERS: Final = {
    "EC2AmiID": "ImageId",
    "EC2InstanceType": "InstanceType",
    "EC2KeyPair": "KeyName",
    "EC2VpcSubnet": "SubnetId",
    "EC2VpcIp": "PrivateIpAddress",
}
_LIST_PARAMETERS: Final = {"EC2SecurityGroups": "SecurityGroups", "EC2SecurityIDs": "SecurityGroupIds"}
# In HTCondor an ARN wins over a name.
_NESTED_PARAMETERS: Final = {
    "EC2AvailabilityZone": ("Placement", "AvailabilityZone"),
    "EC2IamProfileName": ("IamInstanceProfile", "Name"),
    "EC2IamProfileArn": ("IamInstanceProfile", "Arn"),
}


@dataclass(frozen=True)
class Instance:
    """An instance to create. The `parameters` are those of `RunInstances`."""

    parameters: Mapping[str, Any]
    tags: Mapping[str, str] = field(default_factory=dict)
    user_data: bytes = field(default=b"", repr=False)


def instance_for(job: Job, store: SqliteStore) -> Instance:
    """Return the instance for a job, or raise `CannotStart`."""
    parameters: dict[str, Any] = {
        key: text for name, key in _PLAIN_PARAMETERS.items() if (text := job.text(name))
    }
    parameters |= {
        key: split_words(text) for name, key in _LIST_PARAMETERS.items() if (text := job.text(name))
    }
    parameters |= {
        key: {inner: text} for name, (key, inner) in _NESTED_PARAMETERS.items() if (text := job.text(name))
    }
    names = split_words(job.text("EC2TagNames"))
    # condor_submit makes this tag from the executable, and does not list it.
    if "EC2TagName" in job and "name" not in map(str.lower, names):
        names.append("Name")
    return Instance(parameters, {name: job.text(f"EC2Tag{name}") for name in names}, _user_data(job, store))


def _user_data(job: Job, store: SqliteStore) -> bytes:
    """Return what `ec2_user_data` gave, followed by the contents of `ec2_user_data_file`."""
    data = os.fsencode(store.record(RecordKind.USER_DATA, str(job.id)) or "")
    if path := job.text("EC2UserDataFile"):
        try:
            data += read_start_of(path, MAX_USER_DATA_BYTES + 1)
        except OSError as error:
            raise CannotStart(
                f"cannot read the user data in {path}: {error.strerror}", HoldCode.UnableToOpenInput
            ) from None
    if len(data) > MAX_USER_DATA_BYTES:
        raise CannotStart(
            f"EC2 takes at most {MAX_USER_DATA_BYTES:,} bytes of user data", HoldCode.Unspecified
        )
    return data


def read_start_of(path: str, size: int) -> bytes:
    """Read a file's first bytes, without waiting for the other end of a FIFO."""
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        return file.read(size) or b""

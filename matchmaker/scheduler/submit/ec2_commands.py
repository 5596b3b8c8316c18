"""The submit commands of a job with `grid_resource = ec2 URL`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Final

from matchmaker.config import split_words
from matchmaker.scheduler.model import MAX_USER_DATA_BYTES
from matchmaker.scheduler.submit.commands import Commands, JobAttrs, Rule
from matchmaker.scheduler.submit.execution_commands import job_path

_KEY_FILES: Final = {"ec2_access_key_id": "EC2AccessKeyId", "ec2_secret_access_key": "EC2SecretAccessKey"}
_FILES: Final = _KEY_FILES | {"ec2_user_data_file": "EC2UserDataFile"}
_TEXTS: Final = {
    "ec2_ami_id": "EC2AmiID",
    "ec2_instance_type": "EC2InstanceType",
    "ec2_keypair": "EC2KeyPair",
    "ec2_security_groups": "EC2SecurityGroups",
    "ec2_security_ids": "EC2SecurityIDs",
    "ec2_vpc_subnet": "EC2VpcSubnet",
    "ec2_vpc_ip": "EC2VpcIp",
    "ec2_availability_zone": "EC2AvailabilityZone",
    "ec2_iam_profile_arn": "EC2IamProfileArn",
    "ec2_iam_profile_name": "EC2IamProfileName",
    "ec2_user_data": "EC2UserData",
}
_REQUIRED: Final = (*_KEY_FILES, "ec2_ami_id")
# A long word of Base64 with a capital or a digit. If it begins like a path, only at the 40 characters of AWS's secrets.
_A_KEY: Final = re.compile(r"(?=\S*[A-Z0-9])((?!/)[A-Za-z0-9+/=]{16,}|/[A-Za-z0-9+/]{39})(?!\S)")
_TAG: Final = "ec2_tag_"
_TAG_NAMES: Final = "ec2_tag_names"


def ec2_rules() -> Iterator[Rule]:
    yield from (partial(_text_attrs, command, name) for command, name in _TEXTS.items())
    yield from (partial(_file_attrs, command, name) for command, name in _FILES.items())
    yield _tag_attrs


def _value(command: str, attribute: str, commands: Commands) -> str | None:
    text = commands.text(commands.spelling(command, attribute.lower()))
    if text is None and command in _REQUIRED:
        raise commands.lack("grid_resource", f"= ec2 needs {command}", wanted=command)
    return text


def _text_attrs(command: str, attribute: str, commands: Commands) -> JobAttrs:
    text = _value(command, attribute, commands)
    if text and len(os.fsencode(text)) > MAX_USER_DATA_BYTES:
        raise commands.error(command, f"is longer than the {MAX_USER_DATA_BYTES:,} bytes that EC2 takes")
    return {attribute: text} if text else {}


def _file_attrs(command: str, attribute: str, commands: Commands) -> JobAttrs:
    """The error does not repeat the value, which is the secret itself if the user took the command for that."""
    if (name := _value(command, attribute, commands)) is None:
        return {}
    if name.upper() == "FROM INSTANCE":
        raise commands.error(command, "= FROM INSTANCE is not supported: keys are read only from files")
    # An isolated submitter's files are not looked for, so a key in place of a name is known only by its form.
    if command in _KEY_FILES and commands.submitter.is_isolated and _A_KEY.match(name):
        raise commands.error(command, "must name a file, and looks like a key. If it is a path, put ./ in it")
    path = os.path.normpath(job_path(commands, name))
    if not commands.files.is_readable_file(path):
        raise commands.error(command, "must name a file that can be read")
    return {attribute: path}


def _tag_attrs(commands: Commands) -> JobAttrs:
    """`ec2_tag_names` gives tags their letter case. Unless one is `Name`, the executable makes that."""
    names = {name.lower(): name for name in split_words(commands.text(_TAG_NAMES) or "")}
    for key, spelled in sorted(commands.names().items()):
        if key.startswith(_TAG) and key not in (_TAG, _TAG_NAMES):
            names.setdefault(key.removeprefix(_TAG), spelled[len(_TAG) :])
    attrs: JobAttrs = {}
    for key, name in names.items():
        if not (name.isascii() and f"_{name}".isidentifier()):
            raise commands.error(
                commands.spelling(_TAG + key, _TAG_NAMES), "names a tag with more than letters, digits and _"
            )
        if (value := commands.text(_TAG + key)) is not None:
            attrs[f"EC2Tag{name}"] = value
    if "name" not in names and commands.boolean("wantnametag", default=True):
        attrs["EC2TagName"] = commands.text("executable") or ""
    return attrs | ({"EC2TagNames": ",".join(names.values())} if names else {})

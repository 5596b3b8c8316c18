"""Keeps a cloud job's user data out of its ad, which anyone who may list the queue can read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from classad import InputError
from matchmaker.scheduler.model import Ad

_KEY: Final = "ec2userdata"
_MAX_TOTAL_LENGTH: Final = 64 << 20


def take_user_data(shared: Ad, procs: Sequence[Ad]) -> dict[int, str]:
    """Take `EC2UserData` out of a new cluster's ads, and return it by `ProcId`."""
    common = shared.own.pop(_KEY, ("", None))
    entries = (ad.own.pop(_KEY, common)[1] for ad in procs)
    texts = {proc: entry for proc, entry in enumerate(entries) if isinstance(entry, str)}
    if sum(map(len, texts.values())) > _MAX_TOTAL_LENGTH:
        raise InputError("a submission holds at most 64 MiB of ec2_user_data; use ec2_user_data_file")
    return texts

"""Turns what a transaction changes into the queue's rows. This is most of its cost, and needs no lock."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from classad import InputError
from matchmaker.scheduler.model import Ad, Event, Job, entries_from_json

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Changes(NamedTuple):
    """Rows for the tables of `schema.sql`, without the serial numbers and ids that writing gives them."""

    clusters: list[tuple[int, str]]
    jobs: list[tuple[object, ...]]
    history: list[tuple[object, ...]]
    events: list[tuple[object, ...]]

    @classmethod
    def of(cls, clusters: Mapping[int, Ad], jobs: Iterable[Job], events: Sequence[Event]) -> Changes:
        """Encode new clusters' ads, changed jobs and new events."""
        queued: list[tuple[object, ...]] = []
        gone: list[tuple[object, ...]] = []
        for job in jobs:
            text = _encode_new_ad(job) if job.id.cluster in clusters else encode(job.to_json())
            if job.gone:
                gone.append((*job.id, job.run, text))
            else:
                queued.append((*job.id, job.universe, job.run, text))
        shared = [(number, _encode_new_ad(ad)) for number, ad in clusters.items()]
        return cls(shared, queued, gone, list(_event_rows(events)))


def _encode_new_ad(ad: Ad) -> str:
    """Refuse an ad that could be stored but not read back, as when a tree was built deeper than the parser allows."""
    stored = ad.to_json()
    try:
        entries_from_json(stored.values())
    except InputError as error:
        raise InputError(f"a job has an expression that cannot be stored: {str(error)[:200]}") from error
    return encode(stored)


def _event_rows(events: Sequence[Event]) -> Iterator[tuple[object, ...]]:
    previous_details, text = None, ""
    for time, kind, job, details in events:
        if details != previous_details:  # an action on many jobs says the same of each
            previous_details, text = details, encode(details)
        name = job.text("UserLog")
        yield time, kind, *job.id, text, _log_path(job.text("Iwd", "/"), name) if name else None


@lru_cache(maxsize=256)
def _log_path(folder: str, name: str) -> str:
    """Return the path of a job's event log as it is stored."""
    return encode(str(Path(folder, name)))

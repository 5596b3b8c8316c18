"""Reads the whole queue into a table, without making an ad of each job."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from classad.columnar import MISSING, AdTable
from matchmaker.scheduler.model import entries_from_json
from matchmaker.scheduler.storage import SqliteStore


def queue_table(store: SqliteStore, without: Set[str]) -> AdTable:
    """Return a row for each job, in the order of their ids, less the attributes of these lower-case names.

    Each cluster's ad is decoded once, and its jobs share that row. The few attributes that they have of their own
    are then written over it, a column at a time.
    """
    with store.stored_queue() as (cluster_ads, clusters, job_ads):
        row_of_cluster = {cluster: row for row, cluster in enumerate(cluster_ads)}
        table = AdTable(_attributes(ad, without) for ad in cluster_ads.values())
        table = table.take([row_of_cluster[cluster] for cluster in clusters])
        for names, rows in _rows_by_names(job_ads).items():
            columns = {
                name: table.column(name).changed(rows, _values(job_ads[row][name] for row in rows))
                for name in names
                if name.lower() not in without
            }
            table = table.with_columns(columns)
        return table


def _rows_by_names(ads: Sequence[Mapping[str, Any]]) -> dict[tuple[str, ...], list[int]]:
    """Group the ads that have the same names. Even a long queue has few such groups."""
    rows = defaultdict(list)
    for row, ad in enumerate(ads):
        rows[tuple(ad)].append(row)
    return rows


def _attributes(ad: Mapping[str, Any], without: Set[str]) -> dict[str, object]:
    pairs = zip(ad, _values(ad.values()), strict=True)
    return {name: value for name, value in pairs if name.lower() not in without}


def _values(stored: Iterable[Any]) -> list[object]:
    return [MISSING if entry is None else entry for entry in entries_from_json(stored)]

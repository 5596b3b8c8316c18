"""The durable store. A transaction that has returned is on disk, and one that raised has left no trace."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final, NamedTuple

from cachetools import LRUCache

from classad import ConversionError
from matchmaker.scheduler.model import Ad, Event, Job, JobId
from matchmaker.scheduler.storage.changes import Changes, encode
from matchmaker.scheduler.storage.database import LOCK_TIMEOUT_SECONDS, Database
from matchmaker.scheduler.storage.failures import note_damage
from matchmaker.scheduler.storage.log_writer import LogWriter
from matchmaker.scheduler.storage.store import RecordKind

MAX_ID: Final = 2**62  # above every cluster, proc and row id
_PAGE_SIZE: Final = 2000
_DECODING_ERRORS: Final = (LookupError, AttributeError, TypeError, ValueError)


def _parse_ads(rows: Sequence[Any]) -> list[dict[str, Any]]:
    """Parse the ads that end these rows. One call for them all is much quicker than one for each."""
    ads: list[dict[str, Any]] = json.loads(f"[{','.join([row[-1] for row in rows])}]")
    if len(ads) != len(rows):
        raise ValueError("a row does not hold just one ad")
    return ads


class StoredQueue(NamedTuple):
    """The queue's ads as `Ad.to_json` gave them: each cluster's by its number, and each job's cluster and own ad."""

    cluster_ads: dict[int, dict[str, Any]]
    clusters: list[int]
    job_ads: list[dict[str, Any]]


class SqliteStore:
    """A connection to a pool's queue, for one thread at a time. It is a `QueueStore`, and also answers queries.

    `sync=False` gives up surviving a power cut, for speed.
    """

    durable = True

    def __init__(self, path: Path, *, sync: bool = True, lock_timeout: float = LOCK_TIMEOUT_SECONDS) -> None:
        self.path = path
        self._last_serial: int | None = None
        self._clusters: LRUCache[int, Ad] = LRUCache(4096)
        self._database = Database(path, sync=sync, lock_timeout=lock_timeout)
        self._rows = self._database.rows
        self._log_writer = LogWriter(self._database)

    def close(self) -> None:
        self._database.close()

    def forget_changes(self) -> None:
        """Have the next `changed_jobs` return the whole queue again, for a scheduler that starts afresh."""
        self._last_serial = None
        self._clusters.clear()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Open a block in which all that is read belongs to one moment. Writers do not wait for it to end.

        Temporary tables hide the real ones: a copy of each that changes, and a view of each that only grows.
        """
        copies, views = ("jobs", "records", "counters"), ("history", "events")
        with self._database.staying_open():
            with self._database.read_lock():
                for table in copies:
                    self._rows(f"CREATE TEMP TABLE {table} AS SELECT * FROM main.{table}")
                for table in views:
                    [(last,)] = self._rows(f"SELECT coalesce(max(id), 0) FROM main.{table}")
                    self._rows(f"CREATE TEMP VIEW {table} AS SELECT * FROM main.{table} WHERE id <= {last}")
            try:
                self._rows("CREATE UNIQUE INDEX temp.jobs_by_id ON jobs (cluster, proc)")
                yield
            finally:
                for table in (*copies, *views):
                    self._rows(f"DROP {'VIEW' if table in views else 'TABLE'} temp.{table}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._database.transaction():
                yield
        except BaseException:
            self._clusters.clear()
            raise
        self._log_writer.write_pending()

    def has_unwritten_events(self) -> bool:
        """Return whether the last transaction left events that wait for room. Later transactions try again."""
        return self._log_writer.waits_for_room

    def next_id(self, kind: str) -> int:
        statement = (
            "INSERT INTO counters VALUES (?, 1) ON CONFLICT DO UPDATE SET value = value + 1 RETURNING value"
        )
        return int(self._rows(statement, kind)[0][0])

    def last_id(self, kind: str) -> int:
        """Return the last number that `next_id` gave, or 0."""
        return int(self._rows("SELECT coalesce(max(value), 0) FROM counters WHERE kind = ?", kind)[0][0])

    def serial(self) -> int:
        """Return a number that goes up with every transaction that changes a job."""
        return self.last_id("serial")

    def changed_jobs(self) -> list[Job]:
        last_serial, self._last_serial = self._last_serial, self.serial()
        if last_serial is None:
            return list(self.jobs())
        if last_serial == self._last_serial:
            return []
        select = "SELECT cluster, proc, run, ad FROM {} WHERE serial > ?"
        changed, left = (self._rows(select.format(table), last_serial) for table in ("jobs", "history"))
        return self._decode_jobs(changed, gone=False) + self._decode_jobs(left, gone=True)

    def save(self, clusters: Mapping[int, Ad], jobs: Iterable[Job], events: Sequence[Event]) -> None:
        self.write(Changes.of(clusters, jobs, events))

    def write(self, changes: Changes) -> None:
        """Do as `save` does, with rows that may have been made before the transaction began."""
        if not (changes.jobs or changes.history or changes.events):
            return
        if changes.clusters:  # a job must not be accepted into a queue that no daemon can load
            self._database.check_unless_sealed(self._read_all_that_a_daemon_reads)
        serial, execute = self.next_id("serial"), self._database.execute_many
        if self._last_serial is not None:
            self._last_serial = serial
        execute("INSERT INTO clusters VALUES (?, ?)", changes.clusters)
        execute(
            "INSERT INTO jobs VALUES (?2, ?3, ?4, ?1, ?5, ?6) ON CONFLICT DO UPDATE SET serial = ?1, run = ?5, ad = ?6",
            ((serial, *row) for row in changes.jobs),
        )
        execute("DELETE FROM jobs WHERE cluster = ? AND proc = ?", [row[:2] for row in changes.history])
        execute(
            "INSERT OR IGNORE INTO history VALUES (NULL, ?2, ?3, ?1, ?4, ?5)",
            ((serial, *row) for row in changes.history),
        )
        if changes.history and self._rows(
            "SELECT 1 FROM records WHERE kind = ? LIMIT 1", RecordKind.USER_DATA
        ):
            for cluster, proc, *_ in changes.history:
                self.put(RecordKind.USER_DATA, f"{cluster}.{proc}", None)
        execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?)", changes.events)
        if changes.clusters:  # the reserve is for dealing with the jobs that are here already
            self._database.refill_reserve()

    def _read_all_that_a_daemon_reads(self) -> None:
        self._clusters.clear()
        for _ in self.jobs():
            pass
        for (kind,) in self._rows("SELECT DISTINCT kind FROM records"):
            self.records(kind)

    def _decode(self, text: str) -> Any:
        try:
            return json.loads(text)
        except (ValueError, TypeError) as error:
            raise note_damage(self.path, error) from error

    def _decode_jobs(self, rows: Sequence[Any], *, gone: bool) -> list[Job]:
        """Return the jobs of rows that hold a cluster, a proc, a run and an ad."""
        try:
            ads = _parse_ads(rows)
            shared = {cluster: self._cluster_ad(cluster) for cluster in {row[0] for row in rows}}
            return [
                Job(JobId(cluster, proc), Ad.from_json(ad, shared[cluster]), run, gone=gone)
                for (cluster, proc, run, _), ad in zip(rows, ads, strict=True)
            ]
        except _DECODING_ERRORS as error:
            cluster, proc, _, _ = rows[0]
            raise note_damage(self.path, f"a job from {cluster}.{proc} on cannot be read") from error

    def _cluster_ad(self, number: int) -> Ad:
        if number not in self._clusters:
            stored = self._rows("SELECT ad FROM clusters WHERE id = ?", number)[0][0]
            self._clusters[number] = Ad.from_json(json.loads(stored))
        return self._clusters[number]

    def jobs(self, first: tuple[int, int] = (0, 0), last: tuple[int, int] | None = None) -> Iterator[Job]:
        """Yield the queue's jobs from one id to another, both included. They are read a page at a time."""
        select = "SELECT cluster, proc, run, ad FROM jobs WHERE (cluster, proc) >= (?, ?) AND (cluster, proc) <= (?, ?)"
        while True:
            rows = self._rows(f"{select} ORDER BY 1, 2 LIMIT {_PAGE_SIZE}", *first, *(last or (MAX_ID, 0)))
            yield from self._decode_jobs(rows, gone=False)
            if len(rows) < _PAGE_SIZE:
                return
            cluster, proc, _, _ = rows[-1]
            first = cluster, proc + 1

    @contextmanager
    def stored_queue(self) -> Iterator[StoredQueue]:
        """Lend the whole queue as it is stored. If the block cannot decode an ad, the queue is reported as damaged."""
        clusters = self._rows(
            "SELECT id, ad FROM clusters WHERE id IN (SELECT cluster FROM jobs) ORDER BY id"
        )
        jobs = self._rows("SELECT cluster, ad FROM jobs ORDER BY cluster, proc")
        try:
            yield StoredQueue(
                cluster_ads=dict(zip([number for number, _ in clusters], _parse_ads(clusters), strict=True)),
                clusters=[number for number, _ in jobs],
                job_ads=_parse_ads(jobs),
            )
        except ConversionError:  # the file is sound, but a table cannot hold one of its strings
            raise
        except _DECODING_ERRORS as error:
            raise note_damage(self.path, "a job cannot be read") from error

    def grid_jobs(self) -> list[Job]:
        """Return the queue's jobs of the grid universe, in the order of their ids."""
        rows = self._rows("SELECT cluster, proc, run, ad FROM jobs WHERE universe = 9 ORDER BY 1, 2")
        return self._decode_jobs(rows, gone=False)

    def history(self, after: JobId | None = None, cluster: int | None = None) -> Iterator[Job]:
        """Yield the jobs that have left the queue, the newest first, from the one that follows `after`."""
        before = MAX_ID
        if after:
            found = self._rows("SELECT id FROM history WHERE cluster = ? AND proc = ?", *after)
            if not found:
                return
            [(before,)] = found
        only = "" if cluster is None else f"AND cluster = {int(cluster)}"
        select = f"SELECT id, cluster, proc, run, ad FROM history WHERE id < ? {only} ORDER BY id DESC"
        while rows := self._rows(f"{select} LIMIT {_PAGE_SIZE}", before):
            yield from self._decode_jobs([row[1:] for row in rows], gone=True)
            before, *_ = rows[-1]

    def past_job(self, job: JobId) -> Job | None:
        """Return a job from the history, or None if it is not there."""
        rows = self._rows("SELECT cluster, proc, run, ad FROM history WHERE cluster = ? AND proc = ?", *job)
        return self._decode_jobs(rows, gone=True)[0] if rows else None

    def events(self, job: Job) -> list[Event]:
        rows = self._rows(
            "SELECT time, kind, details FROM events WHERE cluster = ? AND proc = ? ORDER BY id", *job.id
        )
        return [Event(time, kind, job, self._decode(details)) for time, kind, details in rows]

    def records(self, kind: str) -> dict[str, Any]:
        rows = self._rows("SELECT key, value FROM records WHERE kind = ?", kind)
        return {self._decode(key): self._decode(value) for key, value in rows}

    def record(self, kind: str, key: str) -> Any:
        """Return one record, or None if there is none."""
        rows = self._rows("SELECT value FROM records WHERE kind = ? AND key = ?", kind, encode(key))
        return self._decode(rows[0][0]) if rows else None

    def put(self, kind: str, key: str, value: Any) -> None:
        if value is None:
            self._rows("DELETE FROM records WHERE kind = ? AND key = ?", kind, encode(key))
        else:
            self._rows("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", kind, encode(key), encode(value))

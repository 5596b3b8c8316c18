"""`RemotePool`: the methods of `Pool` that the commands use, over HTTP."""

from __future__ import annotations

import dataclasses
import http.client
import json
import time
import typing
import uuid
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, urlencode, urlsplit

from classad import ClassAdException, InputError
from classad.syntax import parse_shared
from matchmaker.scheduler.ad import Ad, Entry, as_entry
from matchmaker.scheduler.errors import NoSuchJob, Refused, StorageError
from matchmaker.scheduler.http import limits, tokens
from matchmaker.scheduler.jobs import Job, JobId
from matchmaker.scheduler.pool import Outcome, Submission
from matchmaker.scheduler.selection import Target

if TYPE_CHECKING:
    from matchmaker.explain import Explanation

_ERRORS: dict[int, type[ClassAdException]] = {
    404: NoSuchJob,
    409: Refused,
    422: InputError,
    503: StorageError,
}
_SUBMIT_PAUSES = (0.5, 2)


class ServerError(ClassAdException):
    """The server could not be reached, or did not let the request in."""


class _AnswerLost(ServerError):
    pass


class RemotePool:
    """The pool behind `matchmaker run --listen`. The token goes to `url` alone: no proxy, and no redirect."""

    def __init__(self, url: str, token: str, *, timeout: float = 150) -> None:
        self.url, self._token, self._timeout = url, tokens.checked(token, "the token"), timeout
        try:
            self._place = place = urlsplit(url)
            valid = place.scheme in ("http", "https") and place.hostname and place.port != 0
        except ValueError:
            valid = False
        if not valid or place.username or place.query or not url.isascii() or len(url.split()) != 1:
            raise InputError("expected a URL such as http://127.0.0.1:8618")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def _call(self, path: str, body: object = None, headers: Mapping[str, str] = {}, **query: object) -> Any:
        kind = http.client.HTTPSConnection if self._place.scheme == "https" else http.client.HTTPConnection
        connection = kind(self._place.netloc, timeout=self._timeout)
        given = urlencode(
            {k: v for k, v in query.items() if v is not None}, doseq=True, errors="surrogateescape"
        )
        text = None if body is None else json.dumps(body)
        if len(text or "") > limits.MAX_BODY:
            raise InputError(f"a request is limited to {limits.MAX_BODY:,} bytes")
        connected = False
        try:
            connection.connect()
            connected = True
            connection.request(
                "GET" if body is None else "POST",
                f"{self._place.path.rstrip('/')}/v1/{path}?{given}",
                text,
                {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json", **headers},
            )
            response = connection.getresponse()
            return self._read(response.status, response.read())
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or str(error)
            if not connected:
                raise ServerError(f"{self.url}: {cause}") from None
            doubt = "" if body is None else "; the request may or may not have been carried out"
            raise _AnswerLost(f"{self.url}: {cause}{doubt}") from None
        finally:
            connection.close()

    def _read(self, status: int, content: bytes) -> Any:
        try:
            answer = json.loads(content)
            if status in (200, 201):
                return answer
            detail = str(answer["detail"])
        except (ValueError, LookupError, TypeError):
            raise ServerError(f"{self.url}: HTTP {status}, and not from matchmaker's API") from None
        raise _ERRORS[status](detail) if status in _ERRORS else ServerError(f"{self.url}: {detail}")

    def _ads(self, path: str, targets: tuple[Target, ...], constraint: str | None) -> Iterator[Ad]:
        query = {"target": list(map(str, targets)), "constraint": constraint, "limit": limits.MAX_PAGE}
        after = None
        while True:
            page = self._call(path, None, {}, **query, format="classad", after=after)
            yield from map(_ad, page["ads"])
            if (after := page["next"]) is None:
                return

    def jobs(self, *targets: Target, constraint: str | None = None) -> Iterator[Job]:
        return (_job(ad, gone=False) for ad in self._ads("jobs", targets, constraint))

    def history(self, *targets: Target, constraint: str | None = None) -> Iterator[Job]:
        return (_job(ad, gone=True) for ad in self._ads("history", targets, constraint))

    def job(self, job_id: str | JobId) -> Job:
        details = self._call(f"jobs/{JobId.parse(str(job_id))}", format="classad")
        return _job(_ad(details["ad"]), gone=not details["in_queue"])

    def slots(self, *names: str, constraint: str | None = None) -> list[Ad]:
        ads = self._ads("slots", names, constraint)
        return sorted(ads, key=lambda ad: (ad.text("Machine"), ad.integer("SlotID"), ad.integer("DSlotId")))

    def priorities(self) -> list[dict[str, Any]]:
        return list(self._call("priorities"))

    def has_daemon(self) -> bool:
        return True  # it is the daemon that answers

    def why(self, job_id: str | None = None, slot: str | None = None) -> Explanation:
        from matchmaker.explain import Explanation

        return typing.cast(Explanation, _rebuilt(Explanation, self._call("why", job=job_id, slot=slot)))

    def submit(
        self,
        text: str,
        *,
        file: str = "<submit>",
        macros: Mapping[str, str] | None = None,
        key: str | None = None,
    ) -> Submission:
        """Paths are the server's, and start at this directory. If the answer is lost, it is asked for again."""
        body = {
            "description": text,
            "file": file[-256:],
            "macros": dict(macros or {}),
            "directory": str(Path.cwd()),
        }
        headers = {"Idempotency-Key": quote(key or uuid.uuid4().hex, errors="surrogateescape")}
        lost, pauses = None, iter(_SUBMIT_PAUSES)
        while True:
            try:
                done = self._call("submissions", body, headers)
                return Submission(
                    done["cluster"], done["jobs"], done["repeated"] and bool(key), tuple(done["warnings"])
                )
            except ServerError as error:
                lost = error if isinstance(error, _AnswerLost) else lost
                if lost is None or (pause := next(pauses, None)) is None:
                    raise lost or error from None
                time.sleep(pause)

    def _act(self, action: str, targets: tuple[Target, ...], **body: object) -> Outcome:
        return self._outcome(action, targets=list(map(str, targets)), **body)

    def _outcome(self, action: str, **body: object) -> Outcome:
        answer = self._call(f"actions/{action}", body)
        return Outcome(answer["done"], answer["refused"])

    def hold(
        self, *targets: Target, constraint: str | None = None, reason: str = "", subcode: int = 0
    ) -> Outcome:
        return self._act("hold", targets, constraint=constraint, reason=reason, subcode=subcode)

    def release(self, *targets: Target, constraint: str | None = None, reason: str = "") -> Outcome:
        return self._act("release", targets, constraint=constraint, reason=reason)

    def remove(
        self, *targets: Target, constraint: str | None = None, reason: str = "", force: bool = False
    ) -> Outcome:
        return self._act("remove", targets, constraint=constraint, reason=reason, force=force)

    def vacate(self, *targets: Target, constraint: str | None = None, fast: bool = False) -> Outcome:
        return self._act("vacate", targets, constraint=constraint, fast=fast)

    def set_attribute(
        self, name: str, expression: str, *targets: Target, constraint: str | None = None
    ) -> Outcome:
        return self._act("set-attribute", targets, constraint=constraint, name=name, expression=expression)

    def vacate_slots(self, *names: str, fast: bool = False) -> Outcome:
        return self._outcome("vacate-slots", names=names, fast=fast)

    def mend_slots(self, *names: str) -> Outcome:
        return self._outcome("mend-slots", names=names)

    def set_priority(
        self,
        submitter: str,
        *,
        factor: float | None = None,
        floor: int | None = None,
        ceiling: int | None = None,
    ) -> str:
        return self._outcome(
            "set-priority", submitter=submitter, factor=factor, floor=floor, ceiling=ceiling
        ).done[0]


@lru_cache(maxsize=4096)
def _entry(text: str) -> Entry:
    return int(text) if text.isascii() and text.isdigit() else as_entry(parse_shared(text))


def _ad(texts: Mapping[str, str]) -> Ad:
    return Ad({name: _entry(text) for name, text in texts.items()})


def _job(ad: Ad, *, gone: bool) -> Job:
    """The id of a run stays with the server, so `run` only says that there is one."""
    job_id = JobId(ad.integer("ClusterId"), ad.integer("ProcId"))
    return Job(job_id, ad, str(job_id) if "ShadowBday" in ad else None, gone=gone)


def _rebuilt(kind: Any, data: Any) -> Any:
    """The inverse of `dataclasses.asdict`."""
    if not isinstance(data, list | dict):
        return data
    if isinstance(data, dict) and dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{name: _rebuilt(hints[name], data[name]) for name in hints if name in data})  # type: ignore[operator]
    parts = typing.get_args(kind)
    if type(None) in parts:
        return _rebuilt(parts[0], data)
    if isinstance(data, list):
        return [_rebuilt(parts[0], item) for item in data]
    return {name: _rebuilt(parts[1], item) for name, item in data.items()}

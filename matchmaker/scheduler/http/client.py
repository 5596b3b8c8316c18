"""The API's client, which offers over HTTP the methods of `Pool` that the commands use."""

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
from urllib.parse import SplitResult, quote, urlencode, urlsplit

from classad import ClassAdException, InputError
from classad.syntax import parse_shared
from matchmaker.machine import DrainSchedule
from matchmaker.scheduler.http import limits
from matchmaker.scheduler.http.errors import ERRORS_BY_STATUS, OUTCOME_UNKNOWN
from matchmaker.scheduler.http.tokens import parse_token
from matchmaker.scheduler.model import Ad, Entry, Job, JobId, StorageError, as_entry, slot_sort_key
from matchmaker.scheduler.pool import Outcome, Submission
from matchmaker.scheduler.storage import Target

if TYPE_CHECKING:
    from matchmaker.explain import Explanation, QueueExplanation

_SUBMIT_RETRY_DELAYS = (0.5, 2)  # seconds


class ServerError(ClassAdException):
    """The server could not be reached, or did not let the request in."""


class _OutcomeUnknown(ServerError):
    """The response was lost or the request was stopped, so the server may have carried it out."""


class RemotePool:
    """A pool that `matchmaker run --listen` serves. Its methods are those of `Pool`, and raise the same errors.

    The token is sent to `url` alone: no proxy is used, and no redirect is followed.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 150) -> None:
        self.url = url
        self._token = parse_token(token, "the token")
        self._parts = _parse_url(url)
        self._timeout = timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def _request(
        self,
        path: str,
        *,
        body: object = None,
        headers: Mapping[str, str] = {},
        query: Mapping[str, object] = {},
    ) -> Any:
        """POST the `body`, or GET if there is none, and return the response's JSON.

        `path` starts after `/v1/`. Query parameters that are None are left out.
        """
        kind = http.client.HTTPSConnection if self._parts.scheme == "https" else http.client.HTTPConnection
        connection = kind(self._parts.netloc, timeout=self._timeout)
        parameters = {name: value for name, value in query.items() if value is not None}
        query_string = urlencode(parameters, doseq=True, errors="surrogateescape")
        text = None if body is None else json.dumps(body)
        if len(text or "") > limits.MAX_BODY_BYTES:
            raise InputError(f"a request is limited to {limits.MAX_BODY_BYTES:,} bytes")
        connected = False
        try:
            connection.connect()
            connected = True
            connection.request(
                "GET" if body is None else "POST",
                f"{self._parts.path.rstrip('/')}/v1/{path}?{query_string}",
                text,
                {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json", **headers},
            )
            response = connection.getresponse()
            return self._decode(response.status, response.read())
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or str(error)
            if not connected:
                raise ServerError(f"{self.url}: {cause}") from None
            warning = "" if body is None else "; the request may or may not have been carried out"
            raise _OutcomeUnknown(f"{self.url}: {cause}{warning}") from None
        finally:
            connection.close()

    def _decode(self, status: int, content: bytes) -> Any:
        """Return the JSON of a successful response, or raise the error that the response reports."""
        failure = _OutcomeUnknown if status == OUTCOME_UNKNOWN else ServerError
        try:
            document = json.loads(content)
            if status in (200, 201):
                return document
            detail = str(document["detail"])
        except (ValueError, LookupError, TypeError):
            raise failure(f"{self.url}: HTTP {status}, and not from matchmaker's API") from None
        if status in ERRORS_BY_STATUS:
            raise ERRORS_BY_STATUS[status](detail)
        raise failure(f"{self.url}: {detail}")

    def _list_ads(self, path: str, targets: tuple[Target, ...], constraint: str | None) -> Iterator[Ad]:
        """Yield the ads of a list, fetching each page when it is needed."""
        query: dict[str, object] = {
            "target": list(map(str, targets)),
            "constraint": constraint,
            "limit": limits.MAX_PAGE_SIZE,
            "format": "classad",
        }
        while True:
            page = self._request(path, query=query)
            yield from map(_parse_ad, page["ads"])
            if page["next"] is None:
                return
            query["after"] = page["next"]

    def jobs(self, *targets: Target, constraint: str | None = None) -> Iterator[Job]:
        return (_as_job(ad, gone=False) for ad in self._list_ads("jobs", targets, constraint))

    def history(self, *targets: Target, constraint: str | None = None) -> Iterator[Job]:
        return (_as_job(ad, gone=True) for ad in self._list_ads("history", targets, constraint))

    def job(self, job_id: str | JobId) -> Job:
        details = self._request(f"jobs/{JobId.parse(str(job_id))}", query={"format": "classad"})
        return _as_job(_parse_ad(details["ad"]), gone=not details["in_queue"])

    def slots(self, *names: str, constraint: str | None = None) -> list[Ad]:
        ads = self._list_ads("slots", names, constraint)
        return sorted(ads, key=slot_sort_key)

    def priorities(self) -> list[dict[str, Any]]:
        return list(self._request("priorities"))

    def has_daemon(self) -> bool:
        return True  # it is the daemon that answers

    def why(self, job_id: str | None = None, slot: str | None = None) -> Explanation:
        from matchmaker.explain import Explanation

        document = self._request("why", query={"job": job_id, "slot": slot})
        return typing.cast(Explanation, _from_json(Explanation, document))

    def why_queue(self, only: str | None = None) -> QueueExplanation:
        from matchmaker.explain import QueueExplanation

        document = self._request("why/queue", query={"only": only})
        return typing.cast(QueueExplanation, _from_json(QueueExplanation, document))

    def submit(
        self,
        text: str,
        *,
        file: str = "<submit>",
        macros: Mapping[str, str] | None = None,
        key: str | None = None,
    ) -> Submission:
        """Queue the jobs of a submit file's text.

        Its paths are the server's, and relative ones start at this process's working directory. The request
        always has an idempotency key, so it is safely sent again if its outcome is unknown.
        """
        body = {
            "description": text,
            "file": file[-limits.MAX_NAME_LENGTH :],
            "macros": dict(macros or {}),
            "directory": str(Path.cwd()),
        }
        headers = {"Idempotency-Key": quote(key or uuid.uuid4().hex, errors="surrogateescape")}
        reply = self._post_with_retries("submissions", body, headers)
        repeated = reply["repeated"] and bool(key)  # under a key made here, only a retry can be the repeat
        return Submission(reply["cluster"], reply["jobs"], repeated, tuple(reply["warnings"]))

    def _post_with_retries(self, path: str, body: object, headers: Mapping[str, str]) -> Any:
        """Send an idempotent request, and retry it once an outcome has been unknown.

        If no retry gets through, that is what is raised: a later "nothing was changed" is true only of the retry.
        """
        unknown, delays = None, iter(_SUBMIT_RETRY_DELAYS)
        while True:
            try:
                return self._request(path, body=body, headers=headers)
            except (ServerError, StorageError) as error:
                if isinstance(error, _OutcomeUnknown):
                    unknown = error
                if unknown is None or (delay := next(delays, None)) is None:
                    raise unknown or error from None
                time.sleep(delay)

    def _act_on_jobs(self, action: str, targets: tuple[Target, ...], **body: object) -> Outcome:
        return self._act(action, targets=list(map(str, targets)), **body)

    def _act(self, action: str, **body: object) -> Outcome:
        reply = self._request(f"actions/{action}", body=body)
        return Outcome(reply["done"], reply["refused"])

    def hold(
        self, *targets: Target, constraint: str | None = None, reason: str = "", subcode: int = 0
    ) -> Outcome:
        return self._act_on_jobs("hold", targets, constraint=constraint, reason=reason, subcode=subcode)

    def release(self, *targets: Target, constraint: str | None = None, reason: str = "") -> Outcome:
        return self._act_on_jobs("release", targets, constraint=constraint, reason=reason)

    def remove(
        self, *targets: Target, constraint: str | None = None, reason: str = "", force: bool = False
    ) -> Outcome:
        return self._act_on_jobs("remove", targets, constraint=constraint, reason=reason, force=force)

    def vacate(self, *targets: Target, constraint: str | None = None, fast: bool = False) -> Outcome:
        return self._act_on_jobs("vacate", targets, constraint=constraint, fast=fast)

    def set_attribute(
        self, name: str, expression: str, *targets: Target, constraint: str | None = None
    ) -> Outcome:
        return self._act_on_jobs(
            "set-attribute", targets, constraint=constraint, name=name, expression=expression
        )

    def vacate_slots(self, *names: str, fast: bool = False) -> Outcome:
        return self._act("vacate-slots", names=names, fast=fast)

    def mend_slots(self, *names: str) -> Outcome:
        return self._act("mend-slots", names=names)

    def drain(
        self,
        *names: str,
        schedule: DrainSchedule = "graceful",
        start: str | None = None,
        check: str | None = None,
        resume_on_completion: bool = False,
        reason: str = "",
    ) -> Outcome:
        return self._act(
            "drain",
            names=names,
            schedule=schedule,
            start=start,
            check=check,
            resume_on_completion=resume_on_completion,
            reason=reason,
        )

    def cancel_drain(self, *names: str, request_id: str | None = None) -> Outcome:
        return self._act("cancel-drain", names=names, request_id=request_id)

    def set_priority(
        self,
        submitter: str,
        *,
        factor: float | None = None,
        floor: int | None = None,
        ceiling: int | None = None,
    ) -> str:
        outcome = self._act("set-priority", submitter=submitter, factor=factor, floor=floor, ceiling=ceiling)
        return outcome.done[0]


def _parse_url(url: str) -> SplitResult:
    """Split an `http` or `https` URL. It may have a path, but no user name and no query."""
    try:
        parts = urlsplit(url)
        has_server = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        has_server = False
    if not has_server or parts.username or parts.query or not url.isascii() or len(url.split()) != 1:
        raise InputError("expected a URL such as http://127.0.0.1:8618")
    return parts


@lru_cache(maxsize=4096)
def _parse_entry(text: str) -> Entry:
    return int(text) if text.isascii() and text.isdigit() else as_entry(parse_shared(text))


def _parse_ad(texts: Mapping[str, str]) -> Ad:
    """Build an ad from the source text of each attribute, as `format=classad` gives it."""
    return Ad({name: _parse_entry(text) for name, text in texts.items()})


def _as_job(ad: Ad, *, gone: bool) -> Job:
    """Make a `Job` of an ad. The API does not give a run's id, so `Job.run` only tells whether there is a run."""
    job_id = JobId(ad.integer("ClusterId"), ad.integer("ProcId"))
    return Job(job_id, ad, str(job_id) if "ShadowBday" in ad else None, gone=gone)


def _from_json(kind: Any, data: Any) -> Any:
    """Rebuild a value of the type `kind` from JSON. This is the inverse of `dataclasses.asdict`."""
    if not isinstance(data, list | dict):
        return data
    if isinstance(data, dict) and dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{name: _from_json(hints[name], data[name]) for name in hints if name in data})  # type: ignore[operator]
    arguments = typing.get_args(kind)
    if type(None) in arguments:  # X | None
        return _from_json(arguments[0], data)
    if isinstance(data, list):
        return [_from_json(arguments[0], item) for item in data]
    _, value_type = arguments
    return {name: _from_json(value_type, item) for name, item in data.items()}

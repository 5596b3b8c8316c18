"""The bodies of requests and responses.

The OpenAPI description is made from these classes, so their names and fields are part of the API.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from matchmaker.config import DEFAULT_DIALECT
from matchmaker.machine import DrainSchedule
from matchmaker.scheduler.http import limits

JOB_ID_PATTERN = r"^[0-9]{1,18}\.[0-9]{1,18}$"
Expression = Annotated[str, StringConstraints(min_length=1, max_length=limits.MAX_EXPRESSION_LENGTH)]
Name = Annotated[
    str, StringConstraints(min_length=1, max_length=limits.MAX_NAME_LENGTH, pattern=r"^[^\x00-\x1f]*$")
]
Reason = Annotated[str, StringConstraints(max_length=limits.MAX_REASON_LENGTH, pattern=r"^[^\x00]*$")]
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
Int32 = Annotated[int, Field(ge=-(2**31), lt=2**31)]
AdFormat = Literal["json", "classad"]


class ErrorBody(BaseModel):
    """What went wrong."""

    model_config = ConfigDict(title="Problem")

    detail: str


class RequestBody(BaseModel):
    """The base of every request's body: an unknown field or a value of the wrong type is refused."""

    model_config = ConfigDict(extra="forbid", strict=True)


class ListQuery(BaseModel):
    """The query parameters of a route that lists ads."""

    model_config = ConfigDict(extra="forbid")

    target: list[Name] = Field(
        [], max_length=limits.MAX_NAMES, description="Jobs, clusters or owners; for slots, slots or machines."
    )
    constraint: Expression | None = Field(None, examples=["JobStatus == 5"])
    attribute: list[Name] = Field([], max_length=limits.MAX_NAMES, description="Only these; by default, all.")
    format: AdFormat = Field("json", description="`classad` gives each value as its source text.")
    limit: int = Field(100, ge=1, le=limits.MAX_PAGE_SIZE)
    after: Name | None = Field(None, description="The `next` of the page before.")


class Page(BaseModel):
    """One page of a list of ads."""

    ads: list[dict[str, Any]]
    next: str | None = Field(description="Null on the last page, and only there: any page may be short.")


class JobEvent(BaseModel):
    """Something that happened to a job. `kind` names an event of HTCondor's job log."""

    time: float
    kind: str
    details: dict[str, Any]


class JobDetails(BaseModel):
    """A job's ad and its events. A job that is not `in_queue` is in the history."""

    ad: dict[str, Any]
    in_queue: bool
    events: list[JobEvent]


class Submit(RequestBody):
    """A request to queue the jobs of a submit file."""

    description: Text = Field(description="A submit file.", examples=["executable = /bin/true\nqueue"])
    directory: Text | None = Field(
        None,
        max_length=4096,
        description="Where relative paths start; by default, where the daemon was started.",
    )
    file: Name = Field("<submit>", description="What messages call it.")
    macros: dict[Name, Text] = Field({}, max_length=limits.MAX_NAMES)


class Submitted(BaseModel):
    """The cluster that a submission made. If it is `repeated`, its key was known and nothing was added."""

    cluster: int
    jobs: int
    repeated: bool
    warnings: list[str]


class Summary(BaseModel):
    """How the jobs of one cluster stand."""

    cluster: int
    owner: str
    name: str
    submitted: int
    jobs: dict[str, int] = Field(description="By status, with those in the history.")


class Summaries(BaseModel):
    """One page of clusters. Pass `next` as `after` for the following page, until it is null."""

    submissions: list[Summary]
    next: int | None


class JobSelection(RequestBody):
    """The jobs that an action applies to: those named by `targets`, by a `constraint`, or by both."""

    targets: list[Name] = Field([], max_length=limits.MAX_TARGETS, examples=[["1.0"]])
    constraint: Expression | None = None


class Release(JobSelection):
    """A request to release the held jobs named by `targets`, by a `constraint`, or by both."""

    reason: Reason = ""


class Hold(Release):
    """A request to hold jobs. `subcode` becomes their `HoldReasonSubCode`."""

    subcode: Int32 = 0


class Remove(Release):
    """A request to remove jobs."""

    force: bool = False


class Vacate(JobSelection):
    """A request to send running jobs back to the queue. With `fast` they are killed at once."""

    fast: bool = False


class SetAttribute(JobSelection):
    """A request to set one attribute of jobs to an expression."""

    name: Name = Field(examples=["JobPrio"])
    expression: Expression = Field(examples=["10"])


class Slots(RequestBody):
    """The slots that an action applies to, by their own names or their machine's."""

    names: list[Name] = Field(max_length=limits.MAX_NAMES)


class VacateSlots(Slots):
    """A request to end the claims on slots. With `fast` their jobs are killed at once."""

    fast: bool = False


class Machines(RequestBody):
    """The machines that an action applies to. With no `names`, that is the pool's."""

    names: list[Name] = Field([], max_length=limits.MAX_NAMES)


class Drain(Machines):
    """A request to drain machines."""

    schedule: DrainSchedule = "graceful"
    start: Expression | None = Field(None, description="The START for the meantime, in a graceful drain.")
    check: Expression | None = Field(
        None, description="A machine drains only if this is true of all its slots."
    )
    resume_on_completion: bool = False
    reason: Reason = ""


class CancelDrain(Machines):
    """A request to stop draining. With a `request_id`, only the drain of that `DrainingRequestId` is stopped."""

    request_id: Name | None = None


class SetPriority(RequestBody):
    """A request to set a submitter's priority factor, floor or ceiling. What is left out stays as it is."""

    submitter: Name
    factor: float | None = None
    floor: Int32 | None = None
    ceiling: Int32 | None = None


class Evaluate(RequestBody):
    """A request to evaluate an expression. `now` fixes the time, in seconds since the epoch."""

    expression: Expression = Field(examples=["TARGET.Memory >= RequestMemory"])
    my: Text = Field("", description="An ad, in any format.", examples=["[RequestMemory = 512]"])
    target: Text = Field("", examples=["[Memory = 1024]"])
    now: Annotated[int, Field(ge=0, lt=2**40)] | None = None


class Lint(RequestBody):
    """A request to lint a config, with the options of `matchmaker lint`."""

    config: Text = Field(
        max_length=limits.MAX_CONFIG_LENGTH, examples=["PREEMPT = TARGET.Owner != undefined"]
    )
    file: Name = Field("<config>", description="What findings call it.")
    htcondor: Name = Field(DEFAULT_DIALECT, description="The dialect.")
    fragment: bool = False
    external: list[Name] = Field([], max_length=limits.MAX_NAMES)
    select: list[Name] = Field([], max_length=limits.MAX_NAMES)
    ignore: list[Name] = Field([], max_length=limits.MAX_NAMES)


class Findings(BaseModel):
    """What the linter found."""

    failed: bool = Field(description="Whether there is an error or a warning.")
    findings: list[dict[str, Any]] = Field(description="As `matchmaker lint --format json` gives them.")


class Value(BaseModel):
    """The value of an expression."""

    value: str = Field(description="As a ClassAd literal.")

"""The bodies of requests and answers. The OpenAPI description is made from these."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from matchmaker.config import DEFAULT_DIALECT
from matchmaker.scheduler.http import limits

JOB_ID = r"^[0-9]{1,18}\.[0-9]{1,18}$"
Expression = Annotated[str, StringConstraints(min_length=1, max_length=limits.MAX_EXPRESSION)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")]
Reason = Annotated[str, StringConstraints(max_length=limits.MAX_REASON, pattern=r"^[^\x00]*$")]
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=-(2**31), lt=2**31)]


class Problem(BaseModel):
    detail: str


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Listing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    target: list[Name] = Field(
        [], max_length=limits.MAX_NAMES, description="Jobs, clusters or owners; for slots, slots or machines."
    )
    constraint: Expression | None = Field(None, examples=["JobStatus == 5"])
    attribute: list[Name] = Field([], max_length=limits.MAX_NAMES, description="Only these; by default, all.")
    format: Literal["json", "classad"] = Field(
        "json", description="`classad` gives each value as its source text."
    )
    limit: int = Field(100, ge=1, le=limits.MAX_PAGE)
    after: Name | None = Field(None, description="The `next` of the page before.")


class Page(BaseModel):
    ads: list[dict[str, Any]]
    next: str | None = Field(description="Null on the last page, and only there: any page may be short.")


class JobEvent(BaseModel):
    time: float
    kind: str
    details: dict[str, Any]


class JobDetails(BaseModel):
    ad: dict[str, Any]
    in_queue: bool
    events: list[JobEvent]


class Submit(Body):
    description: Text = Field(description="A submit file.", examples=["executable = /bin/true\nqueue"])
    directory: Text | None = Field(
        None,
        max_length=4096,
        description="Where relative paths start; by default, where the daemon was started.",
    )
    file: Name = Field("<submit>", description="What messages call it.")
    macros: dict[Name, Text] = Field({}, max_length=limits.MAX_NAMES)


class Submitted(BaseModel):
    cluster: int
    jobs: int
    repeated: bool
    warnings: list[str]


class Summary(BaseModel):
    cluster: int
    owner: str
    name: str
    submitted: int
    jobs: dict[str, int] = Field(description="By status, with those in the history.")


class Summaries(BaseModel):
    submissions: list[Summary]
    next: int | None


class Jobs(Body):
    """Give targets, a constraint, or both."""

    targets: list[Name] = Field([], max_length=limits.MAX_TARGETS, examples=[["1.0"]])
    constraint: Expression | None = None


class Release(Jobs):
    reason: Reason = ""


class Hold(Release):
    subcode: Count = 0


class Remove(Release):
    force: bool = False


class Vacate(Jobs):
    fast: bool = False


class SetAttribute(Jobs):
    name: Name = Field(examples=["JobPrio"])
    expression: Expression = Field(examples=["10"])


class Slots(Body):
    names: list[Name] = Field(max_length=limits.MAX_NAMES)


class VacateSlots(Slots):
    fast: bool = False


class SetPriority(Body):
    submitter: Name
    factor: float | None = None
    floor: Count | None = None
    ceiling: Count | None = None


class Evaluate(Body):
    expression: Expression = Field(examples=["TARGET.Memory >= RequestMemory"])
    my: Text = Field("", description="An ad, in any format.", examples=["[RequestMemory = 512]"])
    target: Text = Field("", examples=["[Memory = 1024]"])
    now: Annotated[int, Field(ge=0, lt=2**40)] | None = None


class Lint(Body):
    config: Text = Field(max_length=limits.MAX_CONFIG, examples=["PREEMPT = TARGET.Owner != undefined"])
    file: Name = Field("<config>", description="What findings call it.")
    htcondor: Name = Field(DEFAULT_DIALECT, description="The dialect.")
    fragment: bool = False
    external: list[Name] = Field([], max_length=limits.MAX_NAMES)
    select: list[Name] = Field([], max_length=limits.MAX_NAMES)
    ignore: list[Name] = Field([], max_length=limits.MAX_NAMES)


class Findings(BaseModel):
    failed: bool = Field(description="Whether there is an error or a warning.")
    findings: list[dict[str, Any]] = Field(description="As `matchmaker lint --format json` gives them.")


class Value(BaseModel):
    value: str = Field(description="As a ClassAd literal.")

"""Rules for the startd's policy knobs, where one of them cancels or hides another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from classad.model import Expr
from matchmaker.config import Definition
from matchmaker.lint.analysis import (
    RUN_TIME,
    UNDEFINED_LITERAL,
    all_of,
    attribute_name,
    evaluate_in,
    fails,
    holds,
    is_unsatisfiable,
    parse_formula,
    substitute,
    variables,
    while_busy,
    while_idle,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import build_witness, retirement_formula
from matchmaker.lint.findings import Finding
from matchmaker.lint.knob_usage import KNOBS_WITH_VANILLA_VARIANT
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import spell_duration
from matchmaker.lint.rules.causes import find_ads
from matchmaker.lint.rules.registry import rule
from matchmaker.lint.source_map import place_of_definition

_OVER_MEMORY: Final = "MemoryUsage > Memory"
_RELEASE_BOUNDS: Final = ("num", "jobruncount", "request", "qdate", "jobstartdate", "remotewallclocktime")
"""The prefixes of the job attributes with which a policy can limit how often it releases a job."""

OVERWRITTEN_ATTRIBUTES: Final = tuple(
    """State Activity EnteredCurrentState EnteredCurrentActivity TimeToLive MyCurrentTime ClockMin ClockDay LoadAvg
    CondorLoadAvg TotalLoadAvg TotalCondorLoadAvg KeyboardIdle ConsoleIdle CurrentRank LastBenchmark TotalVirtualMemory
    RetirementTimeRemaining AcceptedWhileDraining JobStarts JobPreemptions RecentJobStarts RecentJobPreemptions
    MonitorSelfAge MonitorSelfTime MonitorSelfCPUUsage MonitorSelfImageSize DaemonStartTime HasVM TotalSlots
    CanHibernate HardwareAddress SubnetMask""".split()
)
"""The attributes that the startd writes into a slot's ad at each update, after those of STARTD_ATTRS."""


def _authored_knobs(context: LintContext, *names: str) -> list[KnobValue]:
    return [knob for knob in map(context.knob, names) if knob.is_authored]


def _on_busy_slot(context: LintContext, name: str) -> Expr:
    return while_busy(context.effective_formula(name))


@rule("CA017", bad=f"WANT_HOLD = {_OVER_MEMORY}", good=f"WANT_HOLD = {_OVER_MEMORY}\nPREEMPT = $(WANT_HOLD)")
def hold_without_preempt(context: LintContext) -> Iterator[Finding]:
    """WANT_HOLD can be true while PREEMPT is not.

    The startd reads WANT_HOLD only after PREEMPT was true. A later `PREEMPT = False` undoes the Hold_If
    templates in the same way.
    """
    if not (authored := _authored_knobs(context, "WANT_HOLD", "PREEMPT")):
        return
    want_hold, preempt = _on_busy_slot(context, "WANT_HOLD"), _on_busy_slot(context, "PREEMPT")
    if (
        context.ranges.constant_of(want_hold)
        or (model := find_ads(context, all_of(want_hold, fails(preempt)))) is None
    ):
        return
    never = is_unsatisfiable(
        all_of(context.effective_formula("WANT_HOLD"), context.effective_formula("PREEMPT"))
    )
    is_a_limit = _is_a_limit(want_hold)
    if never or is_a_limit:
        yield Finding(
            authored[0].place(),
            f"WANT_HOLD is read only once PREEMPT is true, so {'no job is ever' if never else 'this job is not'} held",
            "add `PREEMPT = ($(PREEMPT)) || ($(WANT_HOLD))` after both"
            if is_a_limit
            else "let PREEMPT pick the jobs to evict; WANT_HOLD, which an ordinary job meets, then says which are held",
            severity="error" if never else "warning",
            witness=build_witness(context, model),
            related=tuple(knob.place(label="PREEMPT is set here") for knob in authored[1:]),
        )


def _is_a_limit(condition: Expr) -> bool:
    """Return whether an ordinary new job is clear of a condition. If not, acting on it would stop every job."""
    return evaluate_in(condition, {RUN_TIME: 0}) is not True


@rule(
    "CA018",
    bad="WANT_SUSPEND = True\nSUSPEND = False\nPREEMPT = TotalJobRunTime > 86400",
    good="WANT_SUSPEND = False\nPREEMPT = TotalJobRunTime > 86400",
)
def suspension_masks_preempt(context: LintContext) -> Iterator[Finding]:
    """WANT_SUSPEND hides PREEMPT, SUSPEND lacks WANT_SUSPEND, or SUSPEND and CONTINUE hold at once.

    A busy slot checks PREEMPT only while WANT_SUSPEND is false, and SUSPEND only while it is true.
    """
    if not _authored_knobs(context, "WANT_SUSPEND", "SUSPEND", "PREEMPT", "CONTINUE"):
        return
    want_suspend, suspend = _on_busy_slot(context, "WANT_SUSPEND"), _on_busy_slot(context, "SUSPEND")
    yield from _suspend_never_read(context, want_suspend, suspend)
    yield from _preempt_not_read(context, want_suspend, suspend)
    yield from _suspended_and_resumed_at_once(context, want_suspend, suspend)


def _suspend_never_read(context: LintContext, want_suspend: Expr, suspend: Expr) -> Iterator[Finding]:
    knob = context.knob("SUSPEND")
    if knob.is_authored and is_unsatisfiable(want_suspend) and not is_unsatisfiable(suspend):
        message = "SUSPEND is read only while WANT_SUSPEND is true, so no job is ever suspended"
        advice = "add `WANT_SUSPEND = $(SUSPEND)`"
        if not _is_a_limit(suspend):
            advice = f"remove SUSPEND; or make it false for an ordinary job, and then {advice}"
        yield Finding(knob.place(), message, advice)


def _preempt_not_read(context: LintContext, want_suspend: Expr, suspend: Expr) -> Iterator[Finding]:
    if not (authored := _authored_knobs(context, "WANT_SUSPEND", "PREEMPT", "SUSPEND")):
        return
    if (
        model := find_ads(context, all_of(want_suspend, _on_busy_slot(context, "PREEMPT"), fails(suspend)))
    ) is not None:
        yield Finding(
            authored[0].place(),
            "while WANT_SUSPEND is true a busy slot does not check PREEMPT, so this job runs on "
            "although PREEMPT is true",
            "make WANT_SUSPEND false whenever PREEMPT is true, as `WANT_SUSPEND = $(SUSPEND)` usually does",
            witness=build_witness(context, model),
        )


def _suspended_and_resumed_at_once(
    context: LintContext, want_suspend: Expr, suspend: Expr
) -> Iterator[Finding]:
    resume = substitute(
        context.effective_formula("CONTINUE"), {"slot.state": "Claimed", "slot.activity": "Suspended"}
    )
    authored = _authored_knobs(context, "CONTINUE", "SUSPEND")
    # CpuBusyTime follows the load that CONTINUE tests, but the search would vary the two separately.
    if not authored or any("cpubusy" in name for name in variables(suspend)):
        return
    if (model := find_ads(context, all_of(want_suspend, suspend, resume))) is not None:
        yield Finding(
            authored[0].place(),
            "SUSPEND and CONTINUE can hold at once, so the job is suspended and resumed over and over",
            "make CONTINUE false whenever SUSPEND is true",
            witness=build_witness(context, model),
        )


@rule(
    "CA019",
    bad="use POLICY : Hold_If_Memory_Exceeded\nMAXJOBRETIREMENTTIME = 86400",
    good="MAXJOBRETIREMENTTIME = 86400\nuse POLICY : Hold_If_Memory_Exceeded",
)
def retirement_cancels_limit(context: LintContext) -> Iterator[Finding]:
    """A job that breaks a limit keeps its retirement time.

    PREEMPT only starts retirement. The Hold_If and Preempt_If templates wrap MAXJOBRETIREMENTTIME so that it
    is -1 for an offender, and a later assignment discards that.
    """
    knob = context.determined_knob("MAXJOBRETIREMENTTIME")
    if not knob.is_explicit or not _authored_knobs(context, knob.name, "WANT_HOLD"):
        return
    discarded = _discarded_template_value(knob)
    limits = ["PREEMPT"] if discarded else ["PREEMPT", "WANT_HOLD"]
    breaks_limit = all_of(*(_on_busy_slot(context, name) for name in limits))
    time_left = parse_formula("owed - slot.totaljobruntime", owed=retirement_formula(context, "job"))
    if (
        model := find_ads(context, all_of(breaks_limit, parse_formula("left > 600", left=time_left)))
    ) is None:
        return
    advice = "write `MAXJOBRETIREMENTTIME = ifThenElse(($(WANT_HOLD)) =?= True, 0, ...)`"
    yield Finding(
        knob.place(),
        "a job that breaks the limit still gets its retirement time, and runs on for "
        f"{spell_duration(evaluate_in(time_left, model))}",
        "set MAXJOBRETIREMENTTIME before the `use` line" if discarded else advice,
        witness=build_witness(context, model),
        related=(place_of_definition(discarded, "the template's value, which is replaced"),)
        if discarded
        else (),
    )


def _discarded_template_value(retirement: KnobValue) -> Definition | None:
    """Return the definition by which a template denied offenders their retirement, if the last one replaces it."""
    last = retirement.definition
    replaced = last.previous if last and not last.extends else None
    return replaced if replaced and replaced.template and "-1" in replaced.written.string else None


@rule(
    "CA020",
    bad="PREEMPT_VANILLA = False\nPREEMPT = KeyboardIdle < 30",
    good="PREEMPT_VANILLA = $(PREEMPT)\nPREEMPT = KeyboardIdle < 30",
)
def vanilla_knob_wins(context: LintContext) -> Iterator[Finding]:
    """A knob with the suffix _VANILLA overrides the plain one for nearly every job.

    For a vanilla job the startd uses the suffixed knob whenever that has a value.
    """
    for name in KNOBS_WITH_VANILLA_VARIANT:
        plain, vanilla = context.knob(name), context.knob(f"{name}_VANILLA")
        if not (plain.is_explicit and vanilla.is_authored and plain.known_tree and vanilla.known_tree):
            continue
        disagree = parse_formula(
            "job.jobuniverse == 5 && vanilla =!= undefined && vanilla_holds != plain_holds",
            vanilla=vanilla.formula(),
            vanilla_holds=holds(vanilla.formula()),
            plain_holds=holds(plain.formula()),
        )
        if (model := find_ads(context, disagree)) is not None:
            yield Finding(
                plain.place(),
                f"for vanilla jobs {vanilla.name} decides, and it can disagree with {name}",
                f"remove {vanilla.name}, or fold it into {name}",
                witness=build_witness(context, model),
                related=(vanilla.place(label="this wins"),),
            )


@rule(
    "CA022",
    bad=f"START = True\nPREEMPT = {_OVER_MEMORY}",
    good=f"PREEMPT = {_OVER_MEMORY}\nWANT_HOLD = $(PREEMPT)",
)
def evicted_for_ever(context: LintContext) -> Iterator[Finding]:
    """A job is evicted, matches again and is evicted again; or is held and released without end.

    An evicted job goes back to idle. If START accepts what PREEMPT rejects and nothing holds the job, it loops.
    """
    yield from _endless_releases(context)
    yield from _endless_evictions(context)


def _endless_releases(context: LintContext) -> Iterator[Finding]:
    for knob in context.expressions:
        if not (
            knob.name.startswith("SYSTEM_PERIODIC_RELEASE") and knob.value_type == "boolean" and knob.tree
        ):
            continue
        names = map(attribute_name, variables(knob.formula()))
        bounded = any(
            name.startswith(_RELEASE_BOUNDS) or "retr" in name for name in names
        )  # "retry", "retries"
        if knob.text.known and not bounded and not is_unsatisfiable(knob.formula()):
            yield Finding(
                knob.place(knob.tree),
                "nothing bounds the releases, so a job whose fault remains is held and released for ever",
                "write `(...) && NumHolds < 5`",
            )


def _endless_evictions(context: LintContext) -> Iterator[Finding]:
    if not (knob := context.knob("PREEMPT")).is_authored:
        return
    evicted = all_of(_on_busy_slot(context, "PREEMPT"), fails(_on_busy_slot(context, "WANT_HOLD")))
    evicted = substitute(evicted, {"slot.resourceconflict": UNDEFINED_LITERAL})  # a later job brings that
    preempt_is_read = fails(_on_busy_slot(context, "WANT_SUSPEND"))
    no_retirement = parse_formula("owed <= 0", owed=retirement_formula(context, "job"))
    accepted = while_idle(context.effective_formula("START"))
    if (
        model := find_ads(context, all_of(accepted, evicted, preempt_is_read, no_retirement), run_time=0)
    ) is None:
        return
    if not _is_a_limit(evicted):
        advice = "narrow PREEMPT, which is true for an ordinary job that has just started"
    elif any(name.startswith("job.") for name in variables(evicted)):
        advice = "hold such a job: make WANT_HOLD true for the part of PREEMPT that is about the job"
    else:
        advice = "make START false whenever PREEMPT is true"
    yield Finding(
        knob.place(knob.tree),
        "START accepts a job that PREEMPT then evicts, so it goes idle, matches and is evicted again",
        advice,
        witness=build_witness(context, model),
    )


@rule(
    "CA066",
    bad="TimeToLive = 36000 - MonitorSelfAge\nSTARTD_ATTRS = TimeToLive",
    good="SecondsLeft = 36000 - MonitorSelfAge\nSTARTD_ATTRS = SecondsLeft",
)
def published_macro_overwritten(context: LintContext) -> Iterator[Finding]:
    """STARTD_ATTRS publishes a macro under the name of an attribute that the startd keeps up to date itself.

    The startd's own value wins. What it sets only once, such as Arch, OpSys or TotalCpus, can be overridden.
    """
    for name, knob in context.startd_attrs.items():
        if knob.is_authored and name in map(str.lower, OVERWRITTEN_ATTRIBUTES):
            yield Finding(
                knob.place(),
                f"the startd overwrites {knob.name} in the slot's ad with its own value, so this one is never seen",
                "publish it under another name",
            )

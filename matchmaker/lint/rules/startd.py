"""The startd's knobs, which undo one another."""

from __future__ import annotations

from collections.abc import Iterator

from classad.model import Expr
from matchmaker.lint import knobs
from matchmaker.lint.analysis.formulas import (
    every,
    fails,
    formula,
    given,
    holds,
    variables,
    while_busy,
    while_idle,
)
from matchmaker.lint.analysis.ranges import constant
from matchmaker.lint.analysis.refutation import impossible
from matchmaker.lint.analysis.search import RUN_TIME, find, value_in, witness
from matchmaker.lint.context import Knob, Pool
from matchmaker.lint.findings import Finding, place_of
from matchmaker.lint.replay import retirement
from matchmaker.lint.rules.registry import duration, rule

_OVER = "MemoryUsage > Memory"
_COUNTERS = ("num", "jobruncount", "request", "qdate", "jobstartdate", "remotewallclocktime")


def _authored(pool: Pool, *names: str) -> list[Knob]:
    return [knob for knob in map(pool.knob, names) if knob.own]


@rule("CA017", bad=f"WANT_HOLD = {_OVER}", good=f"WANT_HOLD = {_OVER}\nPREEMPT = $(WANT_HOLD)")
def hold_without_preempt(pool: Pool) -> Iterator[Finding]:
    """WANT_HOLD can be true while PREEMPT is not.

    The startd reads WANT_HOLD only after PREEMPT was true. A later `PREEMPT = False` undoes the Hold_If
    templates in the same way.
    """
    if not (authored := _authored(pool, "WANT_HOLD", "PREEMPT")):
        return
    hold, preempt = while_busy(pool.formula("WANT_HOLD")), while_busy(pool.formula("PREEMPT"))
    if constant(pool.ranges.of(hold)) or (world := find(every(hold, fails(preempt)))) is None:
        return
    never = impossible(every(pool.formula("WANT_HOLD"), pool.formula("PREEMPT")))
    if never or not _only_sorts(hold):
        yield Finding(
            authored[0].place(),
            f"WANT_HOLD is read only once PREEMPT is true, so {'no job is ever' if never else 'this job is not'} held",
            "add `PREEMPT = ($(PREEMPT)) || ($(WANT_HOLD))` after both",
            "error" if never else "warning",
            witness(world, pool.spelling),
            tuple(knob.place(label="PREEMPT is set here") for knob in authored[1:]),
        )


def _only_sorts(hold: Expr) -> bool:
    """A WANT_HOLD that an ordinary job meets says what to do with the preempted, and sets no limit."""
    return value_in(hold, {RUN_TIME: 0}) is True


@rule(
    "CA018",
    bad="WANT_SUSPEND = True\nSUSPEND = False\nPREEMPT = TotalJobRunTime > 86400",
    good="WANT_SUSPEND = False\nPREEMPT = TotalJobRunTime > 86400",
)
def suspension_masks_preempt(pool: Pool) -> Iterator[Finding]:
    """WANT_SUSPEND hides PREEMPT, SUSPEND lacks WANT_SUSPEND, or SUSPEND and CONTINUE hold at once.

    A busy slot checks PREEMPT only while WANT_SUSPEND is false, and SUSPEND only while it is true.
    """
    if not _authored(pool, "WANT_SUSPEND", "SUSPEND", "PREEMPT", "CONTINUE"):
        return
    wanted, suspend = while_busy(pool.formula("WANT_SUSPEND")), while_busy(pool.formula("SUSPEND"))
    if (own := pool.knob("SUSPEND")).own and impossible(wanted) and not impossible(suspend):
        message = "SUSPEND is read only while WANT_SUSPEND is true, so no job is ever suspended"
        yield Finding(own.place(), message, "add `WANT_SUSPEND = $(SUSPEND)`")
    authored = _authored(pool, "WANT_SUSPEND", "PREEMPT", "SUSPEND")
    if (
        authored
        and (world := find(every(wanted, while_busy(pool.formula("PREEMPT")), fails(suspend)))) is not None
    ):
        yield Finding(
            authored[0].place(),
            "while WANT_SUSPEND is true a busy slot does not check PREEMPT, so this job runs on "
            "although PREEMPT is true",
            "make WANT_SUSPEND false whenever PREEMPT is true, as `WANT_SUSPEND = $(SUSPEND)` usually does",
            witness=witness(world, pool.spelling),
        )
    resume = given(pool.formula("CONTINUE"), {"slot.state": "Claimed", "slot.activity": "Suspended"})
    authored = _authored(pool, "CONTINUE", "SUSPEND")
    latched = any("cpubusy" in name for name in variables(suspend))  # it follows the load that CONTINUE tests
    if authored and not latched and (world := find(every(wanted, suspend, resume))) is not None:
        yield Finding(
            authored[0].place(),
            "SUSPEND and CONTINUE can hold at once, so the job is suspended and resumed over and over",
            "make CONTINUE false whenever SUSPEND is true",
            witness=witness(world, pool.spelling),
        )


@rule(
    "CA019",
    bad="use POLICY : Hold_If_Memory_Exceeded\nMAXJOBRETIREMENTTIME = 86400",
    good="MAXJOBRETIREMENTTIME = 86400\nuse POLICY : Hold_If_Memory_Exceeded",
)
def retirement_cancels_limit(pool: Pool) -> Iterator[Finding]:
    """A job that breaks a limit keeps its retirement time.

    PREEMPT only starts retirement. The Hold_If and Preempt_If templates wrap MAXJOBRETIREMENTTIME so that it
    is -1 for an offender, and a later assignment discards that.
    """
    time = pool.settled("MAXJOBRETIREMENTTIME")
    if not time.definition or not time.definition.origin or not _authored(pool, time.name, "WANT_HOLD"):
        return
    replaced = None if time.definition.extends else time.definition.previous
    wrapped = bool(replaced and replaced.template and "-1" in replaced.written.string)
    limit = every(*(while_busy(pool.formula(name)) for name in ["PREEMPT", "WANT_HOLD"][: 2 - wrapped]))
    left = formula("owed - slot.totaljobruntime", owed=retirement(pool, "job"))
    if (world := find(every(limit, formula("left > 600", left=left)))) is not None:
        yield Finding(
            time.place(),
            f"a job that breaks the limit still gets its retirement time, and runs on for "
            f"{duration(value_in(left, world))}",
            "set MAXJOBRETIREMENTTIME before the `use` line"
            if wrapped
            else "write `MAXJOBRETIREMENTTIME = ifThenElse(($(WANT_HOLD)) =?= True, 0, ...)`",
            witness=witness(world, pool.spelling),
            related=(place_of(replaced, "the template's value, which is replaced"),)
            if replaced and wrapped
            else (),
        )


@rule(
    "CA020",
    bad="PREEMPT_VANILLA = False\nPREEMPT = KeyboardIdle < 30",
    good="PREEMPT_VANILLA = $(PREEMPT)\nPREEMPT = KeyboardIdle < 30",
)
def vanilla_knob_wins(pool: Pool) -> Iterator[Finding]:
    """A knob with the suffix _VANILLA overrides the plain one for nearly every job.

    For a vanilla job the startd uses the suffixed knob whenever that has a value.
    """
    for name in knobs.WITH_VANILLA:
        plain, special = pool.knob(name), pool.knob(f"{name}_VANILLA")
        if plain.definition and plain.definition.origin and special.own and plain.tree and special.tree:
            if not (plain.text.known and special.text.known):
                continue
            first, second = special.formula(), plain.formula()
            differ = formula(
                "job.jobuniverse == 5 && first =!= undefined && a != b",
                first=first,
                a=holds(first),
                b=holds(second),
            )
            if (world := find(differ)) is not None:
                yield Finding(
                    plain.place(),
                    f"for vanilla jobs {special.name} decides, and it can disagree with {name}",
                    f"remove {special.name}, or fold it into {name}",
                    witness=witness(world, pool.spelling),
                    related=(special.place(label="this wins"),),
                )


@rule("CA022", bad=f"START = True\nPREEMPT = {_OVER}", good=f"PREEMPT = {_OVER}\nWANT_HOLD = $(PREEMPT)")
def evicted_for_ever(pool: Pool) -> Iterator[Finding]:
    """A job is evicted, matches again and is evicted again; or is held and released without end.

    An evicted job goes back to idle. If START accepts what PREEMPT rejects and nothing holds the job, it loops.
    """
    for knob in pool.expressions:
        if knob.name.startswith("SYSTEM_PERIODIC_RELEASE") and knob.role.kind == "boolean" and knob.tree:
            names = [name.partition(".")[2] for name in variables(knob.formula())]
            bounded = not knob.text.known or any(
                name.startswith(_COUNTERS) or "retr" in name for name in names
            )
            if not bounded and not impossible(knob.formula()):
                yield Finding(
                    knob.place(knob.tree),
                    "nothing bounds the releases, so a job whose fault remains is held and released for ever",
                    "add `&& NumHolds < 5`",
                )
    if not (knob := pool.knob("PREEMPT")).own:
        return
    evicted = while_busy(every(pool.formula("PREEMPT"), fails(pool.formula("WANT_HOLD"))))
    unmasked = while_busy(fails(pool.formula("WANT_SUSPEND")))
    at_once = formula("owed <= 0", owed=retirement(pool, "job"))
    if (world := find(every(while_idle(pool.formula("START")), evicted, unmasked, at_once), 0)) is not None:
        of_the_job = any(name.startswith("job.") for name in variables(evicted))
        yield Finding(
            knob.place(knob.tree),
            "START accepts a job that PREEMPT then evicts, so it goes idle, matches and is evicted again",
            "hold it with `WANT_HOLD = $(PREEMPT)`"
            if of_the_job
            else "make START false whenever PREEMPT is true",
            witness=witness(world, pool.spelling),
        )

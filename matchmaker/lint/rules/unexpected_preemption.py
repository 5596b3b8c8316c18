"""Rules for preemption that happens although the config's author meant to prevent it, or never thought of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from classad.model import Binary, Expr, Literal, Ref
from matchmaker.lint.analysis import (
    GROUPS_ONLY,
    NOW,
    RUN_TIME,
    TRUE_LITERAL,
    UNDEFINED_LITERAL,
    Model,
    all_of,
    attribute_name,
    coerce_to_number,
    evaluate_in,
    fails,
    is_custom,
    is_unsatisfiable,
    is_volatile_call,
    parse_formula,
    rename_ad,
    substitute,
    variables,
    while_busy,
    while_idle,
)
from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import (
    ENDLESS_RETIREMENT,
    build_witness,
    compare_ranks,
    is_preemptable,
    replay,
    retirement_formula,
)
from matchmaker.lint.findings import Finding, Witness
from matchmaker.lint.knob_value import KnobValue
from matchmaker.lint.messages import spell_duration
from matchmaker.lint.rules.causes import find_ads
from matchmaker.lint.rules.registry import rule

_CAREFUL: Final = (
    "PREEMPTION_REQUIREMENTS = TotalJobRunTime > $(HOUR) && RemoteUserPrio > 1.2 * SubmitterUserPrio"
)
_DAY: Final = 86400


def _confirmed_witness(context: LintContext, model: Model) -> Witness:
    """Return the witness for a model on which `replay` has shown the preemption."""
    return build_witness(context, model, confirmed_by="the negotiator", labels={"job": "new job"})


def _priority_preemption_allowed(context: LintContext) -> Expr:
    return while_busy(context.effective_formula("PREEMPTION_REQUIREMENTS", if_empty=TRUE_LITERAL))


@rule(
    "CA001",
    bad="RANK = TARGET.Tier ?: 0\nPREEMPT = False",
    good="RANK = TARGET.Tier ?: 0\nPREEMPT = False\nNEGOTIATOR_CONSIDER_PREEMPTION = False",
)
def rank_preempts(context: LintContext) -> Iterator[Finding]:
    """A slot's RANK evicts jobs, whatever PREEMPT and PREEMPTION_REQUIREMENTS say.

    A job that the slot ranks strictly higher takes it from the running one. Only retirement time delays that,
    and only NEGOTIATOR_CONSIDER_PREEMPTION = False stops it. This is a warning if the config sets one of the
    other two knobs as if it protected the job and gives less than a day's retirement, and otherwise a note.
    """
    rank, preempt, requirements = map(context.determined_knob, ("RANK", "PREEMPT", "PREEMPTION_REQUIREMENTS"))
    context.require_determined("MAXJOBRETIREMENTTIME")
    if not rank.is_authored or not context.considers_preemption:
        return
    if not (model := _find_rank_preemption(context)):
        return
    guards = [requirements] if requirements.is_authored else []
    if preempt.is_authored and is_unsatisfiable(preempt.formula()):
        guards.append(preempt)
    message = f"rank preemption: a job with a higher RANK evicts one that has run for {spell_duration(model[RUN_TIME])}"
    if guards:
        names = " and ".join(guard.name for guard in guards)
        message += f", and {names} {'are' if len(guards) > 1 else 'is'} not asked"
    yield Finding(
        rank.place(rank.tree),
        message,
        "set MAXJOBRETIREMENTTIME to the run time that every job is owed, such as `MAXJOBRETIREMENTTIME = "
        "72 * $(HOUR)`; or stop all preemption with `NEGOTIATOR_CONSIDER_PREEMPTION = False`",
        severity="warning" if guards and evaluate_in(retirement_formula(context), model) < _DAY else "note",
        witness=_confirmed_witness(context, model),
        related=tuple(guard.place(label="this does not stop it") for guard in guards),
    )


def _find_rank_preemption(context: LintContext) -> Model | None:
    """Find ads on which the negotiator preempts by rank, although PREEMPTION_REQUIREMENTS refuses."""
    refused = fails(_priority_preemption_allowed(context))
    goal = all_of(compare_ranks(context, ">"), refused, context.shared(is_preemptable))
    # A victim with a low value is more convincing than one that lacks the ranked attribute.
    custom = [name for name in variables(goal) if name.startswith("running.") and is_custom(name)]
    victim_has_them = (parse_formula("attribute =!= undefined", attribute=Ref(name)) for name in custom)
    model = find_ads(context, all_of(goal, *victim_has_them)) or find_ads(context, goal)
    match = replay(context, model) if model else None
    return model if match and match.preemption == "rank" else None


@rule(
    "CA002",
    bad="SITE_RULE =\nPREEMPTION_REQUIREMENTS = $(SITE_RULE)",
    good="PREEMPTION_REQUIREMENTS = $(SITE_RULE:False)",
)
def empty_preemption_requirements(context: LintContext) -> Iterator[Finding]:
    """An empty PREEMPTION_REQUIREMENTS allows every preemption.

    An empty value does not fall back to the default of False. The negotiator skips the test.
    """
    knob = context.determined_knob("PREEMPTION_REQUIREMENTS")
    if knob.is_authored and knob.is_empty and context.considers_preemption:
        model = find_ads(context, context.shared(is_preemptable))
        yield Finding(
            knob.place(),
            "PREEMPTION_REQUIREMENTS is empty, which means always and not the default False: any "
            "user may evict another",
            "write `PREEMPTION_REQUIREMENTS = False`, or give the macro a default, as in `$(NAME:False)`",
            witness=_confirmed_witness(context, model) if model and replay(context, model) else None,
        )


@rule("CA003", bad="PREEMPTION_REQUIREMENTS = TotalJobRunTime > 3600", good=_CAREFUL)
def priorities_not_compared(context: LintContext) -> Iterator[Finding]:
    """PREEMPTION_REQUIREMENTS lets a user with a worse priority evict one with a better.

    The negotiator compares no priorities itself. It needs another submitter, this expression, a rank that is
    no lower, and room in the newcomer's share. Policies that go by group or by a site's own marks are left alone.
    """
    requirements = _requirements_for_ordinary_jobs(context)
    if requirements is None or _compares_priorities_backwards(requirements):
        return
    newcomer_is_worse = parse_formula("job.submitteruserprio > 1.5 * slot.remoteuserprio")
    if witness := _find_priority_preemption(context, all_of(requirements, newcomer_is_worse)):
        knob = context.knob("PREEMPTION_REQUIREMENTS")
        yield Finding(
            knob.place(knob.tree),
            "a user with a worse priority can evict one with a better: the negotiator does not compare them itself",
            "write `(...) && RemoteUserPrio > 1.2 * SubmitterUserPrio`",
            witness=witness,
        )


def _requirements_for_ordinary_jobs(context: LintContext) -> Expr | None:
    """Return PREEMPTION_REQUIREMENTS for jobs and slots that have neither custom attributes nor NiceUser.

    The result is None if the author did not set it, if preemption is off, or if the policy goes by groups.
    """
    if not context.determined_knob("PREEMPTION_REQUIREMENTS").is_authored or not context.considers_preemption:
        return None
    requirements = while_busy(context.effective_formula("PREEMPTION_REQUIREMENTS"))
    names = variables(requirements)
    if any(GROUPS_ONLY.fullmatch(attribute_name(name)) for name in names):
        return None
    special = [name for name in names if is_custom(name) or name.endswith(".niceuser")]
    return substitute(requirements, dict.fromkeys(special, UNDEFINED_LITERAL))


def _compares_priorities_backwards(requirements: Expr) -> bool:
    """Return whether the best priority can never preempt the worst, while the worst may preempt the best."""
    best, worst = 500, 1e9
    best_evicts_worst = substitute(
        requirements, {"job.submitteruserprio": best, "slot.remoteuserprio": worst}
    )
    worst_evicts_best = substitute(
        requirements, {"job.submitteruserprio": worst, "slot.remoteuserprio": best}
    )
    return is_unsatisfiable(best_evicts_worst) and not is_unsatisfiable(worst_evicts_best)


def _find_priority_preemption(
    context: LintContext, goal: Expr, run_time: int | None = None
) -> Witness | None:
    """Find ads that meet `goal`, and on which the negotiator preempts by priority."""
    model = find_ads(
        context, all_of(goal, compare_ranks(context, "=="), context.shared(is_preemptable)), run_time
    )
    if model and (match := replay(context, model)) and match.preemption == "priority":
        return _confirmed_witness(context, model)
    return None


@rule("CA004", bad="PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio", good=_CAREFUL)
def preemption_thrashes(context: LintContext) -> Iterator[Finding]:
    """Priorities are compared with no margin and no minimum run time, or the wrong way round.

    Running worsens the winner's priority, so two users can trade a slot back and forth and lose their work
    each time. A larger priority value is a worse one.
    """
    knob = context.knob("PREEMPTION_REQUIREMENTS")
    if (requirements := _requirements_for_ordinary_jobs(context)) is None:
        return
    if _compares_priorities_backwards(requirements):
        yield Finding(
            knob.place(knob.tree),
            "the comparison is reversed: a larger priority is a worse one, so only heavier users evict lighter ones",
            "write `RemoteUserPrio > 1.2 * SubmitterUserPrio`",
            witness=_find_priority_preemption(context, requirements),
        )
        return
    context.require_determined("MAXJOBRETIREMENTTIME")
    if "slot.remoteuserprio" not in variables(requirements):
        return
    barely_better = parse_formula("job.submitteruserprio == 1000 && slot.remoteuserprio == 1001")
    if witness := _find_priority_preemption(context, all_of(barely_better, requirements), run_time=0):
        yield Finding(
            knob.place(knob.tree),
            "a priority that is 0.1% better evicts a job that has just started, so users can trade a slot for ever",
            "ask for a margin and a minimum: `RemoteUserPrio > 1.2 * SubmitterUserPrio && TotalJobRunTime > $(HOUR)`",
            witness=witness,
        )


@rule("CA005", bad="RANK = ImageSize", good="RANK = TARGET.ImageSize")
def rank_is_no_preference(context: LintContext) -> Iterator[Finding]:
    """RANK reads the running job's attribute, the clock or a random number.

    A claimed slot's ad carries some attributes of its job, and a bare name finds those first. The rank that
    was stored when the job started stays, so once the value has moved every newcomer outranks it.
    """
    knob = context.knob("RANK")
    if knob.is_authored and knob.tree:
        yield from _rank_reads_running_job(context, knob)
        yield from _rank_changes_by_itself(context, knob)


def _rank_reads_running_job(context: LintContext, knob: KnobValue) -> Iterator[Finding]:
    rank = knob.formula()
    for reference in knob.references():
        if reference.name in context.startd_job_attrs and reference.ad == "slot":
            first_value = Ref(f"running.{reference.name}")
            stored_rank = substitute(rank, {reference.variable: first_value})
            goal = parse_formula(
                "rank > stored && first > 0", rank=rank, stored=stored_rank, first=first_value
            )
            model = find_ads(context, goal)
            yield Finding(
                knob.place(reference.node),
                f"on a claimed slot {knob.quote(reference.node)} is the running job's, so RANK does not weigh "
                f"the newcomer{'; if the value grows, any newcomer outranks the job' if model else ''}",
                f"write `TARGET.{context.spellings[reference.name]}`",
                witness=build_witness(context, model, labels={"running": "job at its start"})
                if model
                else None,
            )


def _rank_changes_by_itself(context: LintContext, knob: KnobValue) -> Iterator[Finding]:
    rank = knob.formula()
    for node in knob.nodes:
        is_clock = not node.children and knob.formula(node) == Ref("now")
        if (is_clock or is_volatile_call(node)) and knob.is_checkable(node):
            tomorrow = substitute(rank, {"now": NOW + _DAY})
            model = find_ads(context, parse_formula("tomorrow > today", tomorrow=tomorrow, today=rank))
            if is_clock and model is None:  # a rank that only falls evicts nobody
                continue
            yield Finding(
                knob.place(node),
                f"RANK changes with {knob.quote(node)}, so a job just like the running one can outrank and evict it",
                "rank jobs by their attributes alone",
                witness=build_witness(context, model) if model else None,
            )


@rule(
    "CA006",
    bad=f"{_CAREFUL}\nNEGOTIATOR_PRE_JOB_RANK = TARGET.RequestCpus - MY.Cpus",
    good=f"{_CAREFUL}\nNEGOTIATOR_PRE_JOB_RANK = RemoteOwner =?= undefined",
)
def busy_slot_preferred(context: LintContext) -> Iterator[Finding]:
    """The negotiator evicts a job although an idle slot would do.

    Slots are sorted by NEGOTIATOR_PRE_JOB_RANK, the job's Rank and NEGOTIATOR_POST_JOB_RANK, and only then by
    whether they need a preemption. Even the default puts a small busy slot before a large idle one; that is a note.
    """
    pre, post, requirements = map(
        context.determined_knob,
        ("NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK", "PREEMPTION_REQUIREMENTS"),
    )
    authored = [knob for knob in (requirements, pre, post) if knob.is_authored]
    if not authored or not context.considers_preemption:
        return
    busy_pre, idle_pre = _rank_of_busy_and_idle_slot(context, pre)
    busy_post, idle_post = _rank_of_busy_and_idle_slot(context, post)
    goal = parse_formula(
        "(busy_pre > idle_pre || (busy_pre == idle_pre && busy_post > idle_post))"
        " && ((by_priority && same_rank) || by_rank) && preemptable"
        " && job.requestcpus <= slot.cpus && job.requestcpus <= idle.cpus && idle_accepts",
        busy_pre=busy_pre,
        idle_pre=idle_pre,
        busy_post=busy_post,
        idle_post=idle_post,
        by_priority=_priority_preemption_allowed(context),
        same_rank=compare_ranks(context, "=="),
        by_rank=compare_ranks(context, ">") if pre.is_authored or post.is_authored else Literal(False),
        preemptable=context.shared(is_preemptable),
        idle_accepts=_on_idle_slot(context.effective_formula_or("START", True)),
    )
    model = find_ads(context, goal)
    if not model or not (match := replay(context, model, with_idle_slot=True)) or not match.preemption:
        return
    deciding = post if evaluate_in(Binary("==", busy_pre, idle_pre), model) is True else pre
    blamed = deciding if deciding.is_authored else authored[0]
    yield Finding(
        blamed.place(blamed.tree),
        f"{'' if deciding.is_authored else 'the default '}{deciding.name} puts a busy slot before an idle one that "
        "fits, so a job is evicted for nothing",
        "let `RemoteOwner =?= undefined` outweigh every other term of NEGOTIATOR_PRE_JOB_RANK",
        severity="warning" if deciding.is_authored or pre.is_authored else "note",
        witness=_confirmed_witness(context, model),
    )


def _rank_of_busy_and_idle_slot(context: LintContext, knob: KnobValue) -> tuple[Expr, Expr]:
    formula = context.effective_formula(knob.name, if_empty=Literal(0))
    rank = substitute(formula, {"slot.rank": context.effective_formula_or("RANK", 0)})
    return while_busy(rank), _on_idle_slot(rank)


def _on_idle_slot(formula: Expr) -> Expr:
    return while_idle(rename_ad(formula, "slot", "idle"), "idle")


@rule(
    "CA007",
    bad="PREEMPT = Draining =?= True\nMAXJOBRETIREMENTTIME = 1800",
    good="PREEMPT = Draining =?= True\nMachineMaxVacateTime = 1800",
)
def retirement_is_no_grace_period(context: LintContext) -> Iterator[Finding]:
    """Retirement time counts from the job's start, and not from the preemption.

    A job that is older gets none. The grace period is MachineMaxVacateTime. A retirement time that can be
    undefined is a warning, since that counts as 0.
    """
    knob = context.determined_knob("MAXJOBRETIREMENTTIME")
    if not knob.definition or not knob.definition.by_author:
        return
    retirement = while_busy(context.effective_formula(knob.name, if_empty=Literal(0)))
    knows_its_attributes = context.knows_all_slot_attrs or not any(map(is_custom, variables(retirement)))
    if knows_its_attributes and (
        model := find_ads(context, parse_formula("time =?= undefined", time=retirement))
    ):
        yield Finding(
            knob.place(knob.tree),
            "MAXJOBRETIREMENTTIME can be undefined, which gives the job no retirement at all",
            "give each attribute a fallback, as in `(Name ?: 3600)`",
            witness=build_witness(context, model),
        )
        return
    owed = evaluate_in(coerce_to_number(retirement), {})
    if 0 < owed < ENDLESS_RETIREMENT and not is_unsatisfiable(context.effective_formula("PREEMPT")):
        yield Finding(
            knob.place(knob.tree),
            "retirement counts from the job's start: when PREEMPT fires, a job older than "
            f"{spell_duration(owed)} gets none",
            "for a grace period after the preemption, set MachineMaxVacateTime",
            severity="note",
        )

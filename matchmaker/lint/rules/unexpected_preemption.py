"""Preemption that happens when you thought it could not."""

from __future__ import annotations

from collections.abc import Iterator

from classad.model import Call, Expr, Literal, Ref
from matchmaker.lint.analysis.attributes import GROUPS_ONLY, NOW, is_custom
from matchmaker.lint.analysis.formulas import (
    ABSENT,
    TRUE,
    every,
    fails,
    formula,
    given,
    moved,
    variables,
    while_busy,
    while_idle,
)
from matchmaker.lint.analysis.refutation import impossible
from matchmaker.lint.analysis.search import RUN_TIME, World, find, value_in, witness
from matchmaker.lint.context import Pool
from matchmaker.lint.findings import Finding, Witness
from matchmaker.lint.replay import FOR_EVER, as_number, may_be_taken, negotiated, retirement
from matchmaker.lint.rules.registry import duration, rule

_CAREFUL = "PREEMPTION_REQUIREMENTS = TotalJobRunTime > $(HOUR) && RemoteUserPrio > 1.2 * SubmitterUserPrio"


def _proved(pool: Pool, world: World) -> Witness:
    return witness(world, pool.spelling, "the negotiator", job="new job")


def _outranks(pool: Pool, by: str = ">") -> Expr:
    rank = while_busy(pool.formula_or("RANK", 0))
    return formula(f"new * 1 {by} old", new=rank, old=as_number(moved(rank, "job", "old")))


@rule(
    "CA001",
    bad="RANK = TARGET.Tier ?: 0\nPREEMPT = False",
    good="RANK = TARGET.Tier ?: 0\nPREEMPT = False\nNEGOTIATOR_CONSIDER_PREEMPTION = False",
)
def rank_preempts(pool: Pool) -> Iterator[Finding]:
    """A slot's RANK evicts jobs, whatever PREEMPT and PREEMPTION_REQUIREMENTS say.

    A job that the slot ranks strictly higher takes it from the running one. Only retirement time delays that,
    and only NEGOTIATOR_CONSIDER_PREEMPTION = False stops it. This is a warning if the config sets one of the
    other two knobs as if it protected the job and gives less than a day's retirement, and otherwise a note.
    """
    rank, preempt, requirements = map(pool.settled, ("RANK", "PREEMPT", "PREEMPTION_REQUIREMENTS"))
    pool.settled("MAXJOBRETIREMENTTIME")
    if not rank.own or not pool.considers_preemption:
        return
    refused = fails(while_busy(pool.formula("PREEMPTION_REQUIREMENTS", TRUE)))
    goal = every(_outranks(pool), refused, may_be_taken(pool))
    custom = [name for name in variables(goal) if name.startswith("old.") and is_custom(name)]
    both_set = every(goal, *(formula("name =!= undefined", name=Ref(name)) for name in custom))
    world = find(both_set) or find(goal)
    if not world or not (match := negotiated(pool, world)) or match.preemption != "rank":
        return
    guards = [requirements] * requirements.own + [preempt] * (preempt.own and impossible(preempt.formula()))
    owed, ignored = value_in(retirement(pool), world), " and ".join(guard.name for guard in guards)
    yield Finding(
        rank.place(rank.tree),
        f"rank preemption: a job with a higher RANK evicts one that has run for {duration(world[RUN_TIME])}"
        + (f", and {ignored} {'are' if len(guards) > 1 else 'is'} not asked" if guards else ""),
        "set MAXJOBRETIREMENTTIME to the run time that every job is owed, such as `MAXJOBRETIREMENTTIME = "
        "72 * $(HOUR)`; or stop all preemption with `NEGOTIATOR_CONSIDER_PREEMPTION = False`",
        "warning" if guards and owed < 86400 else "note",
        _proved(pool, world),
        tuple(guard.place(label="this does not stop it") for guard in guards),
    )


@rule(
    "CA002",
    bad="SITE_RULE =\nPREEMPTION_REQUIREMENTS = $(SITE_RULE)",
    good="PREEMPTION_REQUIREMENTS = $(SITE_RULE:False)",
)
def empty_preemption_requirements(pool: Pool) -> Iterator[Finding]:
    """An empty PREEMPTION_REQUIREMENTS allows every preemption.

    An empty value does not fall back to the default of False. The negotiator skips the test.
    """
    knob = pool.settled("PREEMPTION_REQUIREMENTS")
    if knob.own and not knob.source.strip() and pool.considers_preemption:
        world = find(may_be_taken(pool))
        yield Finding(
            knob.place(),
            "PREEMPTION_REQUIREMENTS is empty, which means always and not the default False: any "
            "user may evict another",
            "write `PREEMPTION_REQUIREMENTS = False`, or give the macro a default, as in `$(NAME:False)`",
            witness=_proved(pool, world) if world and negotiated(pool, world) else None,
        )


def _by_priority(pool: Pool) -> Expr | None:
    """PREEMPTION_REQUIREMENTS for an ordinary victim, unless the policy is one of groups."""
    if not pool.settled("PREEMPTION_REQUIREMENTS").own or not pool.considers_preemption:
        return None
    tree = while_busy(pool.formula("PREEMPTION_REQUIREMENTS"))
    names = variables(tree)
    if any(GROUPS_ONLY.fullmatch(name.partition(".")[2]) for name in names):
        return None
    marks = [name for name in names if is_custom(name) or name.endswith(".niceuser")]
    return given(tree, dict.fromkeys(marks, ABSENT))


def _priority_witness(pool: Pool, goal: Expr, run_time: int | None = None) -> Witness | None:
    world = find(every(goal, _outranks(pool, "=="), may_be_taken(pool)), run_time)
    match = negotiated(pool, world) if world else None
    return _proved(pool, world) if world and match and match.preemption == "priority" else None


def _reversed(tree: Expr) -> bool:
    best, worst = (
        given(tree, {"job.submitteruserprio": new, "slot.remoteuserprio": old})
        for new, old in ((500, 1e9), (1e9, 500))
    )
    return impossible(best) and not impossible(worst)


@rule("CA003", bad="PREEMPTION_REQUIREMENTS = TotalJobRunTime > 3600", good=_CAREFUL)
def priorities_not_compared(pool: Pool) -> Iterator[Finding]:
    """PREEMPTION_REQUIREMENTS lets a user with a worse priority evict one with a better.

    The negotiator compares no priorities itself. It needs another submitter, this expression, a rank that is
    no lower, and room in the newcomer's share. Policies that go by group or by a site's own marks are left alone.
    """
    if (tree := _by_priority(pool)) is None or _reversed(tree):
        return
    if proof := _priority_witness(
        pool, every(tree, formula("job.submitteruserprio > 1.5 * slot.remoteuserprio"))
    ):
        knob = pool.knob("PREEMPTION_REQUIREMENTS")
        yield Finding(
            knob.place(knob.tree),
            "a user with a worse priority can evict one with a better: the negotiator does not compare them itself",
            "add `&& RemoteUserPrio > 1.2 * SubmitterUserPrio`",
            witness=proof,
        )


@rule("CA004", bad="PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio", good=_CAREFUL)
def preemption_thrashes(pool: Pool) -> Iterator[Finding]:
    """Priorities are compared with no margin and no minimum run time, or the wrong way round.

    Running worsens the winner's priority, so two users can trade a slot back and forth and lose their work
    each time. A larger priority value is a worse one.
    """
    knob = pool.knob("PREEMPTION_REQUIREMENTS")
    if (tree := _by_priority(pool)) is None:
        return
    if _reversed(tree):
        yield Finding(
            knob.place(knob.tree),
            "the comparison is reversed: a larger priority is a worse one, so only heavier users evict lighter ones",
            "write `RemoteUserPrio > 1.2 * SubmitterUserPrio`",
            witness=_priority_witness(pool, tree),
        )
        return
    pool.settled("MAXJOBRETIREMENTTIME")
    close = formula("job.submitteruserprio == 1000 && slot.remoteuserprio == 1001")
    if "slot.remoteuserprio" in variables(tree) and (proof := _priority_witness(pool, every(close, tree), 0)):
        yield Finding(
            knob.place(knob.tree),
            "a priority that is 0.1% better evicts a job that has just started, so users can trade a slot for ever",
            "ask for a margin and a minimum: `RemoteUserPrio > 1.2 * SubmitterUserPrio && TotalJobRunTime > $(HOUR)`",
            witness=proof,
        )


@rule("CA005", bad="RANK = ImageSize", good="RANK = TARGET.ImageSize")
def rank_is_no_preference(pool: Pool) -> Iterator[Finding]:
    """RANK reads the running job's attribute, the clock or a random number.

    A claimed slot's ad carries some attributes of its job, and a bare name finds those first. The rank that
    was stored when the job started stays, so once the value has moved every newcomer outranks it.
    """
    knob = pool.knob("RANK")
    if not knob.own or not knob.tree:
        return
    rank = knob.formula()
    for node, _, name, variable in knob.references():
        if name in pool.copied and variable.startswith("slot."):
            then = given(rank, {variable: Ref(f"old.{name}")})
            world = find(
                formula("later > then && before > 0", later=rank, then=then, before=Ref(f"old.{name}"))
            )
            yield Finding(
                knob.place(node),
                f"on a claimed slot {knob.quote(node)} is the running job's, so RANK does not weigh the newcomer; "
                "if the value grows, any newcomer outranks the job",
                f"write `TARGET.{pool.spelling[name]}`",
                witness=witness(world, pool.spelling, old="job at its start") if world else None,
            )
    for node in knob.nodes:
        random = type(node) is Call and node.name.lower() == "random"
        if (random or (not node.children and knob.formula(node) == Ref("now"))) and knob.is_written(node):
            world = find(formula("later > rank", later=given(rank, {"now": NOW + 86400}), rank=rank))
            yield Finding(
                knob.place(node),
                f"RANK changes with {knob.quote(node)}, so a job just like the running one can outrank and evict it",
                "rank jobs by their attributes alone",
                witness=witness(world, pool.spelling) if world else None,
            )


@rule(
    "CA006",
    bad=f"{_CAREFUL}\nNEGOTIATOR_PRE_JOB_RANK = TARGET.RequestCpus - MY.Cpus",
    good=f"{_CAREFUL}\nNEGOTIATOR_PRE_JOB_RANK = RemoteOwner =?= undefined",
)
def busy_slot_preferred(pool: Pool) -> Iterator[Finding]:
    """The negotiator evicts a job although an idle slot would do.

    Slots are sorted by NEGOTIATOR_PRE_JOB_RANK, the job's Rank and NEGOTIATOR_POST_JOB_RANK, and only then by
    whether they need a preemption. Even the default puts a small busy slot before a large idle one; that is a note.
    """
    pre, post, requirements = map(
        pool.settled, ("NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK", "PREEMPTION_REQUIREMENTS")
    )
    if not (pre.own or post.own or requirements.own) or not pool.considers_preemption:
        return
    ranks: dict[str, Expr] = {}
    for key, knob in (("pre", pre), ("post", post)):
        tree = given(pool.formula(knob.name, Literal(0)), {"slot.rank": pool.formula_or("RANK", 0)})
        ranks |= {key: while_busy(tree), f"idle_{key}": while_idle(moved(tree, "slot", "idle"), "idle")}
    allowed = while_busy(pool.formula("PREEMPTION_REQUIREMENTS", TRUE))
    goal = formula(
        "(pre > idle_pre || (pre == idle_pre && post > idle_post)) && ((allowed && equal) || higher) && taken"
        " && job.requestcpus <= slot.cpus && job.requestcpus <= idle.cpus && accepts",
        **ranks,
        allowed=allowed,
        equal=_outranks(pool, "=="),
        higher=_outranks(pool) if pre.own or post.own else Literal(False),
        taken=may_be_taken(pool),
        accepts=while_idle(moved(pool.formula_or("START", True), "slot", "idle"), "idle"),
    )
    if (world := find(goal)) and (match := negotiated(pool, world, with_idle_slot=True)) and match.preemption:
        deciding = post if value_in(formula("pre == idle_pre", **ranks), world) is True else pre
        blamed = deciding if deciding.own else next(knob for knob in (requirements, pre, post) if knob.own)
        yield Finding(
            blamed.place(blamed.tree),
            f"{'' if deciding.own else 'the default '}{deciding.name} puts a busy slot before an idle one that "
            "fits, so a job is evicted for nothing",
            "let `RemoteOwner =?= undefined` outweigh every other term of NEGOTIATOR_PRE_JOB_RANK",
            "warning" if deciding.own or pre.own else "note",
            _proved(pool, world),
        )


@rule(
    "CA007",
    bad="PREEMPT = Draining =?= True\nMAXJOBRETIREMENTTIME = 1800",
    good="PREEMPT = Draining =?= True\nMachineMaxVacateTime = 1800",
)
def retirement_is_no_grace_period(pool: Pool) -> Iterator[Finding]:
    """Retirement time counts from the job's start, and not from the preemption.

    A job that is older gets none. The grace period is MachineMaxVacateTime. A retirement time that can be
    undefined is a warning, since that counts as 0.
    """
    knob = pool.settled("MAXJOBRETIREMENTTIME")
    if not knob.definition or not knob.definition.own:
        return
    time = while_busy(pool.formula(knob.name, Literal(0)))
    slots_own = [name for name in variables(time) if is_custom(name)]
    if (pool.knows_slots or not slots_own) and (world := find(formula("time =?= undefined", time=time))):
        yield Finding(
            knob.place(knob.tree),
            "MAXJOBRETIREMENTTIME can be undefined, which gives the job no retirement at all",
            "give each attribute a fallback, as in `(Name ?: 3600)`",
            witness=witness(world, pool.spelling),
        )
    elif 0 < (owed := value_in(as_number(time), {})) < FOR_EVER and not impossible(pool.formula("PREEMPT")):
        yield Finding(
            knob.place(knob.tree),
            f"retirement counts from the job's start: when PREEMPT fires, a job older than {duration(owed)} gets none",
            "for a grace period after the preemption, set MachineMaxVacateTime",
            "note",
        )

"""Which jobs a slot accepts, and which jobs a schedd may run on a claim that it holds."""

from __future__ import annotations

from functools import lru_cache
from typing import Final

from classad.interpreter import evaluate
from classad.model import (
    Attributes,
    Datum,
    Environment,
    Expr,
    Literal,
    Ref,
    Select,
    conjuncts,
    is_true,
    own_attribute,
    rewritten,
)
from classad.syntax import parse
from matchmaker.config import ScheddPolicy, dialect_named

CONCURRENCY_LIMITS: Final = parse("ConcurrencyLimits")  # bare, so a job that has none borrows the slot's
RANK_ALLOWS_REUSE: Final = parse("(MY.Rank < (MY.CurrentRank ?: 0)) =!= true")
"""With a slot as `MY`: it does not rank the job below the one that its claim was made for."""

_REQUIREMENTS: Final = parse("MY.Requirements")


def slot_accepts(slot: Attributes, job: Attributes, environment: Environment) -> bool:
    """Return whether the slot's `Requirements` hold. This is all that a startd asks of a claim's job."""
    return is_true(evaluate(_REQUIREMENTS, slot, job, environment))


def is_beyond_limits(slot: Attributes, job: Attributes, environment: Environment) -> bool:
    """Return whether the slot refuses the job by its `WithinResourceLimits`, which is quicker to ask than `START`."""
    clause = _limits_clause(slot.get("requirements"))
    return clause is not None and not is_true(evaluate(clause, slot, job, environment))


@lru_cache(maxsize=256)
def _limits_clause(requirements: Expr | None) -> Expr | None:
    clauses = [] if requirements is None else conjuncts(requirements)
    return next((clause for clause in clauses if own_attribute(clause) == "withinresourcelimits"), None)


def symmetric_match(slot: Attributes, job: Attributes, environment: Environment) -> bool:
    return is_true(evaluate(_REQUIREMENTS, job, slot, environment)) and slot_accepts(slot, job, environment)


def concurrency_limits(job: Attributes, slot: Attributes | None, environment: Environment) -> str:
    """Return the job's `ConcurrencyLimits` on this slot, in lower case; empty if it has none."""
    return as_limits(evaluate(CONCURRENCY_LIMITS, job, slot, environment))


def as_limits(value: Datum) -> str:
    """Return a value of `ConcurrencyLimits` in the form in which a claim's and a job's are compared."""
    return value.lower() if isinstance(value, str) else ""


class ClaimReuse:
    """A schedd's test for giving a claim to a job other than the one that it was matched for.

    `start_vanilla` is the schedd's `START_VANILLA_UNIVERSE`, rewritten with the job as `MY` and the slot as
    `TARGET`; None if it has none.
    """

    def __init__(self, policy: ScheddPolicy, schedd_ad: Attributes, environment: Environment) -> None:
        self._environment = environment
        self.considers_limits = policy.reuse_considers_limits
        self.limits_see_slot = dialect_named(policy.config.version).reuse_sees_slot_limits
        self.start_vanilla = policy.start_vanilla and _as_requirement(policy.start_vanilla, schedd_ad, policy)

    def allows(self, slot: Attributes, job: Attributes, claim_limits: str) -> bool:
        """Return whether the job may run on a claim of this slot that was charged to `claim_limits`."""
        return self.allows_but_for_rank(slot, job, claim_limits) and is_true(
            evaluate(RANK_ALLOWS_REUSE, slot, job, self._environment)
        )

    def allows_but_for_rank(self, slot: Attributes, job: Attributes, claim_limits: str) -> bool:
        """Like `allows`, for a caller who knows better than the slot's ad how the startd ranks the two jobs."""
        environment = self._environment
        return (
            symmetric_match(slot, job, environment)
            and (self.start_vanilla is None or is_true(evaluate(self.start_vanilla, job, slot, environment)))
            and self.limits_agree(slot, job, claim_limits)
        )

    def limits_agree(self, slot: Attributes, job: Attributes, claim_limits: str) -> bool:
        """The accountant counts a claim's limits and not its job's, so the two have to be the same."""
        if not self.considers_limits:
            return True
        return claim_limits == concurrency_limits(
            job, slot if self.limits_see_slot else None, self._environment
        )


def _as_requirement(start: Expr, schedd_ad: Attributes, policy: ScheddPolicy) -> Expr:
    """Rewrite `START_VANILLA_UNIVERSE`, which names its ads `JOB`, `SLOT`, `SCHEDD` and `OWNER`."""

    def rescope(node: Expr) -> Expr:
        scope = node.base.name.lower() if isinstance(node, Select) and isinstance(node.base, Ref) else None
        if not isinstance(node, Select) or scope not in ("job", "slot", "schedd", "owner"):
            return node
        if scope in ("job", "slot"):
            return Select(Ref("MY" if scope == "job" else "TARGET"), node.name)
        known = schedd_ad.get(node.name.lower()) if scope == "schedd" else None
        if not isinstance(known, Literal):
            raise policy.config.error(
                "START_VANILLA_UNIVERSE", f"reads {scope.upper()}.{node.name}, which the snapshot lacks"
            )
        return known

    return rewritten(start, rescope)

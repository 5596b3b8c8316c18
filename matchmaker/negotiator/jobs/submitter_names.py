"""The name under which a job is negotiated for, and charged."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from classad.interpreter import evaluate
from classad.model import Attributes, Datum, names_in
from classad.syntax import parse
from matchmaker.config import ScheddPolicy

ACCOUNT: Final = parse('isString(AccountingGroup) && AccountingGroup != "" ? AccountingGroup : Owner')
USER: Final = parse("User")
SUBMITTER_ATTRIBUTES: Final = names_in(ACCOUNT) | names_in(USER)


def submitter_name(
    account: Datum, user: Datum, policy: ScheddPolicy, default_domain: Callable[[], str]
) -> str:
    """Return a name such as `physics.ann@example.org`, from a job's values of `ACCOUNT` and `USER`."""
    owner, _, domain = (user if isinstance(user, str) else "").partition("@")
    return f"{account if isinstance(account, str) else owner}@{policy.domain or domain or default_domain()}"


def submitter_of(job: Attributes, policy: ScheddPolicy) -> str:
    """Return the name of a job's submitter, at a schedd with this policy."""
    return submitter_name(evaluate(ACCOUNT, job), evaluate(USER, job), policy, lambda: "localhost")

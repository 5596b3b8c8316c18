"""HTCondor's configuration language, and the typed policy that a negotiation cycle takes from it."""

from matchmaker.config.config import Config, Origin
from matchmaker.config.dialect import DEFAULT_DIALECT, DIALECTS, Dialect, dialect_for
from matchmaker.config.policy import Policy, ScheddPolicy

__all__ = [
    "DEFAULT_DIALECT",
    "DIALECTS",
    "Config",
    "Dialect",
    "Origin",
    "Policy",
    "ScheddPolicy",
    "dialect_for",
]

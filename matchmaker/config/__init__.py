"""HTCondor's configuration language, and the typed policy that a negotiation cycle takes from it."""

from matchmaker.config.config import Config, Origin, offset_of
from matchmaker.config.dialect import DEFAULT_DIALECT, DIALECTS, Dialect, dialect_for, dialect_named
from matchmaker.config.macros import MACRO, MAX_DEPTH, MAX_LENGTH, Expander
from matchmaker.config.policy import ROOT_GROUP, GroupPolicy, Policy, ScheddPolicy
from matchmaker.config.reading import ROOT_FILE
from matchmaker.config.stock import defaults, this_machine
from matchmaker.config.table import Definition, Table
from matchmaker.config.text import DOLLAR, HOLE, Text, Trace, Use

__all__ = [
    "DEFAULT_DIALECT",
    "DIALECTS",
    "DOLLAR",
    "HOLE",
    "MACRO",
    "MAX_DEPTH",
    "MAX_LENGTH",
    "ROOT_FILE",
    "ROOT_GROUP",
    "Config",
    "Definition",
    "Dialect",
    "Expander",
    "GroupPolicy",
    "Origin",
    "Policy",
    "ScheddPolicy",
    "Table",
    "Text",
    "Trace",
    "Use",
    "defaults",
    "dialect_for",
    "dialect_named",
    "offset_of",
    "this_machine",
]

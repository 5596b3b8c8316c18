"""HTCondor's configuration language, and the typed policy that a negotiation cycle takes from it."""

from matchmaker.config.config import Config, offset_of
from matchmaker.config.dialects.dialect import DEFAULT_DIALECT, DIALECTS, Dialect, dialect_for, dialect_named
from matchmaker.config.host import (
    Platform,
    current_user,
    host_name,
    local_config,
    platform_of,
    this_machine,
    uid_domain,
)
from matchmaker.config.knobs import (
    KNOBS,
    SLOT_ATTRIBUTES,
    Ads,
    Component,
    Knob,
    closest_knob,
    find_knob,
    is_captured,
    is_knob,
    without_slot_prefix,
)
from matchmaker.config.language.expander import MACRO, MAX_DEPTH, MAX_LENGTH, Expander
from matchmaker.config.policy import ROOT_GROUP, GroupPolicy, Policy, ScheddPolicy
from matchmaker.config.language.loader import ROOT_FILE
from matchmaker.config.dialects.defaults import defaults
from matchmaker.config.language.macro_table import Definition, Table
from matchmaker.config.language.text import DOLLAR, HOLE, Origin, Text, Trace, Use
from matchmaker.config.unused import ignored_knobs, unread_knobs
from matchmaker.config.writer import config_text

__all__ = [
    "DEFAULT_DIALECT",
    "DIALECTS",
    "DOLLAR",
    "HOLE",
    "KNOBS",
    "MACRO",
    "MAX_DEPTH",
    "MAX_LENGTH",
    "ROOT_FILE",
    "ROOT_GROUP",
    "SLOT_ATTRIBUTES",
    "Ads",
    "Component",
    "Config",
    "Definition",
    "Dialect",
    "Expander",
    "GroupPolicy",
    "Knob",
    "Origin",
    "Platform",
    "Policy",
    "ScheddPolicy",
    "Table",
    "Text",
    "Trace",
    "Use",
    "closest_knob",
    "config_text",
    "current_user",
    "defaults",
    "dialect_for",
    "dialect_named",
    "find_knob",
    "host_name",
    "ignored_knobs",
    "is_captured",
    "is_knob",
    "local_config",
    "offset_of",
    "platform_of",
    "this_machine",
    "uid_domain",
    "unread_knobs",
    "without_slot_prefix",
]

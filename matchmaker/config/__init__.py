"""HTCondor's configuration: its language, what each knob is, and the policy that a negotiation cycle reads.

Start with `config.Config`, which gives a knob's value, and `knobs.table`, which says what each knob is.
`policy` reads the negotiator's and the schedd's knobs into typed fields. `language` is the macro language,
which submit files share, and `dialects` has what differs between versions of HTCondor.
"""

from matchmaker.config.config import Config, error_offset
from matchmaker.config.dialects import (
    DEFAULT_DIALECT,
    DIALECTS,
    Dialect,
    dialect_for,
    dialect_named,
    knob_defaults,
    template_texts,
)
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
from matchmaker.config.language import (
    DOLLAR,
    HOLE,
    MACRO,
    MAX_EXPANDED_LENGTH,
    ROOT_FILE,
    Definition,
    Expander,
    LanguageError,
    Line,
    MacroLookup,
    MacroTable,
    MacroUse,
    Origin,
    ReadOptions,
    Remark,
    Statement,
    StatementReader,
    Trace,
    TracedText,
    UnknowableError,
    call_function,
    logical_lines,
)
from matchmaker.config.policy import ROOT_GROUP, GroupPolicy, Policy, ScheddPolicy
from matchmaker.config.unused import ignored_knobs, unread_knobs
from matchmaker.config.writer import config_text

__all__ = [
    "DEFAULT_DIALECT",
    "DIALECTS",
    "DOLLAR",
    "HOLE",
    "KNOBS",
    "MACRO",
    "MAX_EXPANDED_LENGTH",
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
    "LanguageError",
    "Line",
    "MacroLookup",
    "MacroTable",
    "MacroUse",
    "Origin",
    "Platform",
    "Policy",
    "ReadOptions",
    "Remark",
    "ScheddPolicy",
    "Statement",
    "StatementReader",
    "Trace",
    "TracedText",
    "UnknowableError",
    "call_function",
    "closest_knob",
    "config_text",
    "current_user",
    "dialect_for",
    "dialect_named",
    "error_offset",
    "find_knob",
    "host_name",
    "ignored_knobs",
    "is_captured",
    "is_knob",
    "knob_defaults",
    "local_config",
    "logical_lines",
    "platform_of",
    "template_texts",
    "this_machine",
    "uid_domain",
    "unread_knobs",
    "without_slot_prefix",
]

# OLD NAMES
Table = MacroTable
Text = TracedText
Use = MacroUse
offset_of, defaults = error_offset, knob_defaults
stock = __import__("types").SimpleNamespace(templates=template_texts)
__all__ += ["Table", "Text", "Use", "defaults", "offset_of"]
# END OLD NAMES

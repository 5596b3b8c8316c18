"""The versions of HTCondor that we follow: how they behave (`dialect`), and what they ship with (`defaults`)."""

from matchmaker.config.dialects.defaults import DETECTED_NAMES, knob_defaults, release_number, template_texts
from matchmaker.config.dialects.dialect import (
    DEFAULT_DIALECT,
    DIALECTS,
    Dialect,
    dialect_for,
    dialect_named,
    release_for,
    version_numbers,
)

__all__ = [
    "DEFAULT_DIALECT",
    "DETECTED_NAMES",
    "DIALECTS",
    "Dialect",
    "dialect_for",
    "dialect_named",
    "knob_defaults",
    "release_for",
    "release_number",
    "template_texts",
    "version_numbers",
]

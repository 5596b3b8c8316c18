"""The limits on the size of what is parsed, and on the work that one evaluation may do."""

from __future__ import annotations

from typing import Final

MAX_LENGTH: Final = 8_000_000
"""Characters in an expression, in a line of a -long file, or in an ad of a bracketed format."""

MAX_DEPTH: Final = 1000
"""Levels of nesting in one tree. A run of `&&` or `||` is one level."""

MAX_REFERENCE_DEPTH: Final = 400
"""Attributes that are being evaluated at once, each for the one before. This is HTCondor's own limit."""

MAX_EVALUATION_DEPTH: Final = 10_000
"""The depths of all the expressions that are being evaluated at once, added up."""

MAX_STEPS: Final = 1_000_000
"""Nodes visited in one evaluation. Long strings and lists count for more, by their length."""

CHARACTERS_PER_STEP: Final = 64
"""How many characters of a string count as one more step."""

MAX_BUILT_STRING: Final = 1 << 20
"""Characters in a string that a function returns; a longer one is `error`."""

MAX_REGEXP_STEPS: Final = 1_000_000
"""PCRE2's match limit. A search that passes it gives `error`."""

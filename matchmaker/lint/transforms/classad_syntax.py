"""Reading transforms and routes in the old syntax: ClassAds such as `[ set_Site = "north"; ]`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from classad import ParseError
from classad.model import Record
from classad.syntax import parse
from matchmaker.config import TracedText, error_offset
from matchmaker.lint.holes import parses
from matchmaker.lint.knob_usage import KnobUsage
from matchmaker.lint.transforms.model import Transform

_TOKEN: Final = re.compile(r'"(?:\\.|[^"\\])*+"|/\*.*?(?:\*/|\Z)|//[^\n]*|[\[\]]', re.DOTALL)
_ATTRIBUTE_SET: Final = re.compile(r'\b(?:eval_)?set_(\w+)\s*=|\bcopy_\w+\s*=\s*"(\w+)"', re.IGNORECASE)


def read_classads(transform: Transform, text: TracedText) -> None:
    """Fill in a transform from the ads in its text, whose macros have been expanded."""
    # An ad that does not parse still says what it was meant to set.
    transform.sets += (
        text.part(*found.span(found.lastindex or 0)) for found in _ATTRIBUTE_SET.finditer(text.string)
    )
    transform.may_have_requirements = not text.known or "requirements" in text.string.lower()
    for ad in _ads(text):
        source = ad.parsable
        try:
            tree = parse(source)
        except ParseError as error:
            if ad.known:
                offset = error_offset(error, source)
                advice = "" if source.endswith("]") else "close the ad; a line may lack its final backslash"
                message = (
                    f"{transform.name} does not parse ({error.cause}), so {transform.kind.if_unloadable}"
                )
                transform.add_fault(ad.part(offset, offset + 1), message, advice)
            continue
        if isinstance(tree, Record):
            for name, value in zip(tree.names, tree.values, strict=True):
                # The linter reads every expression in the old ClassAd syntax, whose strings have other escapes.
                if value.span and (usage := _usage(transform, name)) and parses(source[slice(*value.span)]):
                    transform.add_expression(name, ad.part(*value.span), usage)


def _ads(text: TracedText) -> Iterator[TracedText]:
    """Yield each outermost pair of brackets, with what is between them. The last may lack its `]`."""
    start = depth = 0
    for token in _TOKEN.finditer(text.string):
        if token[0] == "[":
            start, depth = start if depth else token.start(), depth + 1
        elif token[0] == "]" and depth:
            depth -= 1
            if not depth:
                yield text.part(start, token.end())
    if depth:
        yield text.part(start)


def _usage(transform: Transform, name: str) -> KnobUsage | None:
    """Return how an attribute of the ad is used, or None if it is no expression about the job."""
    name, kind = name.lower(), transform.kind
    if name.startswith("set_"):
        return transform.stored_usage(kind.if_unloadable)
    if name == "requirements" or name.startswith("eval_set_"):
        # These see the ad's own attributes first, and the job as TARGET.
        value_type = "boolean" if name == "requirements" else "any"
        return KnobUsage(kind.daemon, value_type, "other", "job", kind.if_unloadable)
    return None

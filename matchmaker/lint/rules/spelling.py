"""Rules for names that are nearly one of HTCondor's attributes or keywords, or nearly one of the config's own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from matchmaker.lint.context import LintContext
from matchmaker.lint.facts import FATAL_IF_UNDEFINED, Vocabulary
from matchmaker.lint.findings import Finding
from matchmaker.lint.rules.registry import rule

_WHOSE_NAME: Final = {
    "htcondor": "HTCondor's attribute is {}",
    "config": "the attribute that is set here is {}",
    "policy": "elsewhere it is {}",
}


@rule("CA060", bad="START = TARGET.RequestMemroy <= 8192", good="START = TARGET.RequestMemory <= 8192")
def misspelt_attribute(context: LintContext) -> Iterator[Finding]:
    """An attribute's name is nearly one of HTCondor's, or nearly one that the config sets or reads elsewhere.

    No ad has it, so it is undefined, and nothing says so. A name that the config publishes, that a transform
    sets, or that an ad given with `--slots` or `--jobs` has, is never reported.
    """
    fatal = {
        reference.name for knob, reference in context.each_reference() if knob.name in FATAL_IF_UNDEFINED
    }
    for knob, reference in context.each_reference():
        if (miss := context.shared(Vocabulary).near_miss(reference)) and miss.source in _WHOSE_NAME:
            spelling = context.spellings[reference.name]
            yield Finding(
                knob.place(reference.node),
                f"{spelling} looks misspelt, and is then undefined: {_WHOSE_NAME[miss.source].format(miss.meant)}",
                "give both one spelling" if miss.source == "policy" else f"write `{miss.meant}`",
                explains="line" if reference.name in fatal else "",
            )


@rule("CA061", bad="START = TARGET.Project isnt defined", good="START = TARGET.Project is undefined")
def misspelt_keyword(context: LintContext) -> Iterator[Finding]:
    """`true`, `false`, `undefined`, MY or TARGET is misspelt, or `defined` is taken for a keyword.

    Any other word is the name of an attribute, which no ad has. So `x isnt defined` means `x isnt undefined`,
    the opposite of what it says.
    """
    for knob, reference in context.each_reference():
        if not (miss := context.shared(Vocabulary).near_miss(reference)) or miss.source in _WHOSE_NAME:
            continue
        place, word = knob.place(reference.node), knob.quote(reference.node)
        if reference.name == "defined":
            yield Finding(
                place,
                f"{word} is no keyword but an undefined attribute, so this test means the opposite of what it says",
                "write `is undefined` for an absent attribute, and `isnt undefined` for one that is present",
            )
        else:
            yield Finding(
                place,
                f"{word} is no {miss.source} but an undefined attribute",
                f"write `{miss.meant}`",
                explains="line" if knob.name in FATAL_IF_UNDEFINED else "",
            )

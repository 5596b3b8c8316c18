"""Reading a `SLOT_TYPE_<n>`, such as `cpus=2, memory=25%`, `1/4` or `auto`, as a startd does."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Final, Literal, NamedTuple, TypeAlias

from matchmaker.config import HOLE, Dialect, atof
from matchmaker.machine.resources import STANDARD_RESOURCES

SHARED_RESOURCES: Final = (*STANDARD_RESOURCES, "Swap")
"""The resources that every machine divides among its slots."""

# Any start of one of these words will do, and the first that fits counts.
_RESOURCE_WORDS: Final = {
    "cpus": "Cpus",
    "ram": "Memory",
    "memory": "Memory",
    "swap": "Swap",
    "virtualmemory": "Swap",
    "disk": "Disk",
}
_UNITS: Final = "kmgtp"
_OWN_UNIT: Final = {"Memory": "m", "Disk": "k", "Swap": "k"}
_NUMBER: Final = r"\+?(?:\d{1,18}(?:\.\d{0,18})?|\.\d{1,18})(?:e[-+]?\d{1,2})?"
_MAX_AMOUNT: Final = 1e18
_SOUND_AMOUNT: Final = re.compile(rf"{_NUMBER}\s*(?:%|/\s*{_NUMBER}|(?P<unit>[{_UNITS}])(?:i?b)?)?", re.ASCII)

Outcome: TypeAlias = Literal["refused", "misread", "ignored"]


class Share(NamedTuple):
    """What one slot asks for: an amount in the resource's own unit, or a fraction of the machine's."""

    amount: Fraction
    is_fraction: bool


_MINIMAL_SHARE: Final = Share(Fraction(1, 128), is_fraction=True)


class Flaw(NamedTuple):
    """An item of a slot type, between two offsets, that a startd does not take as it was meant."""

    start: int
    end: int
    outcome: Outcome
    problem: str
    """Words that can follow the item, such as `which gives no amount`."""
    advice: str = ""
    unknown_resource: str = ""
    """The name in the item, if the flaw is that the machine has no such resource."""


@dataclass
class SlotType:
    """The shares of one type of slot. None is `auto`: an equal part of what the other slots leave."""

    named: dict[str, Share | None] = field(default_factory=dict)
    others: Share | None = None
    """The share of each resource that is not named."""
    is_minimal: bool = False
    """Whether it says `minimal`, so that a slot may have less than a core."""
    flaws: list[Flaw] = field(default_factory=list)

    def share_of(self, resource: str) -> Share | None:
        return self.named.get(resource, self.others)


def parse_slot_type(text: str, dialect: Dialect, resources: Iterable[str]) -> SlotType:
    """Read a slot type for a machine that has these resources, besides the shared ones.

    An amount that is unknown counts as the least that it could be.
    """
    reader = _Reader(dialect, resources)
    for item in _items(text, dialect):
        reader.read(item)
    return reader.slot_type


def _items(text: str, dialect: Dialect) -> Iterator[re.Match[str]]:
    if "\n" in text:
        return re.finditer(r"\S(?:[^\n]*\S)?", text)
    if "," in text and dialect.sizes_slots_in_units:
        return re.finditer(r"[^\s,](?:[^,]*[^\s,])?", text)
    return re.finditer(r"[^\s,]+", text)


def _leading_number(text: str) -> Fraction:
    """Return what `atof` reads, as an exact decimal within the range of an amount."""
    return Fraction(str(round(min(max(atof(text), 0), _MAX_AMOUNT), 18)))


def _parse_share(text: str) -> Share | None:
    """Read an amount in lower case, less its unit. One `%` or `/`, wherever it stands, makes it a fraction."""
    if text in ("auto", "automatic"):
        return None
    if text in ("min", "minimal"):
        return _MINIMAL_SHARE
    if "%" in text:
        return Share(_leading_number(text) / 100, is_fraction=True)
    if "/" in text:
        return Share(_leading_number(text) / _leading_number(text.partition("/")[2]), is_fraction=True)
    return Share(_leading_number(text), is_fraction=False)


class _Reader:
    """Enters the items of one slot type into `slot_type`."""

    def __init__(self, dialect: Dialect, resources: Iterable[str]) -> None:
        self.slot_type = SlotType()
        self._takes_units = dialect.sizes_slots_in_units
        self._resources = {name.lower(): name for name in resources}
        self._span = 0, 0

    def read(self, item: re.Match[str]) -> None:
        self._span = item.span()
        word, equals, amount = (part.strip() for part in item[0].partition("="))
        amount = (amount.partition(":")[0].strip() if equals else word).lower()  # a constraint follows `:`
        if HOLE in word:
            self.slot_type.named.clear()
            self.slot_type.others = Share(Fraction(0), is_fraction=False)
        elif HOLE in amount:
            self.slot_type.named[self._resource_named(word) or word] = Share(Fraction(0), is_fraction=False)
        elif not amount:
            self._flag("refused", "which gives no amount", "write `name=amount`, with no blanks in it")
        elif "/" in amount and "%" not in amount and not _leading_number(amount.partition("/")[2]):
            self._flag("refused", "which is no fraction", "write one such as `1/4`")
        elif equals:
            self._read_named(word, amount)
        else:
            self._read_others(amount)

    def _flag(self, outcome: Outcome, problem: str, advice: str = "", unknown_resource: str = "") -> None:
        self.slot_type.flaws.append(Flaw(*self._span, outcome, problem, advice, unknown_resource))

    def _resource_named(self, word: str) -> str | None:
        word = word.lower()
        standard = (name for whole, name in _RESOURCE_WORDS.items() if whole.startswith(word))
        return self._resources.get(word) or next(standard, None)

    def _read_others(self, amount: str) -> None:
        self.slot_type.others = share = _parse_share(amount)
        if share is _MINIMAL_SHARE:
            self.slot_type.is_minimal = True
        elif share and share.amount > (1 if share.is_fraction else 0):
            advice = "name the resource, as in `cpus=2`, or write a share such as `1/4` or `25%`"
            self._flag("refused", "which is no share of a machine", advice)
        elif share and not _SOUND_AMOUNT.fullmatch(amount):
            self._flag_misread(share, "every other resource")

    def _read_named(self, word: str, amount: str) -> None:
        share, resource = _parse_share(amount), self._resource_named(word)
        is_count = share is not None and not share.is_fraction and share.amount > 0
        if resource is None:
            # None, or a share, of what the machine lacks is let pass, so that machines can have one config.
            outcome: Outcome = "refused" if is_count else "ignored"
            self._flag(outcome, f"and the machine has no resource {word}", unknown_resource=word)
        elif is_count and resource in ("Disk", "Swap") and not self._takes_units:
            problem = f"but before HTCondor 25.4 {resource.lower()} cannot be given as an amount"
            self._flag("refused", problem, "write a share, such as `25%`")
        elif share is None or share is _MINIMAL_SHARE:
            self.slot_type.named[resource] = share
        else:
            self.slot_type.named[resource] = self._in_own_unit(share, amount, resource)

    def _in_own_unit(self, share: Share, amount: str, resource: str) -> Share:
        """Apply an amount's unit, and flag whatever else follows its number."""
        sound = _SOUND_AMOUNT.fullmatch(amount)
        unit, own_unit = sound and sound["unit"], _OWN_UNIT.get(resource)
        if (
            unit
            and own_unit
            and self._takes_units
            and (steps := _UNITS.find(unit) - _UNITS.find(own_unit)) > 0
        ):
            return share._replace(amount=Fraction(int(share.amount) * 1024**steps))
        if not sound or unit not in (None, own_unit):
            self._flag_misread(share, resource)
        return share

    def _flag_misread(self, share: Share, resource: str) -> None:
        unit = {"Memory": " MiB", "Disk": " KiB", "Swap": " KiB"}.get(resource, "")
        taken = f"{float(share.amount) * 100:g}%" if share.is_fraction else f"{float(share.amount):g}{unit}"
        advice = "write a number, a fraction, a percentage or `auto`; for arithmetic, use `$INT(MACRO)`"
        self._flag("misread", f"which a startd takes as {taken} for {resource}", advice)

"""Finding the transforms and routes of a config."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Final

from classad import InputError
from matchmaker.config import Config, Definition, Expander, MacroTable, TracedText, split_words
from matchmaker.lint.macro_uses import used_macros, written_values
from matchmaker.lint.transforms.classad_syntax import read_classads
from matchmaker.lint.transforms.model import (
    JOB_TRANSFORM,
    ROUTE,
    ROUTER_TRANSFORM,
    Expression,
    Transform,
    TransformKind,
)
from matchmaker.lint.transforms.native import read_native

OLD_ROUTE_KNOBS: Final = ("JOB_ROUTER_ENTRIES", "JOB_ROUTER_ENTRIES_FILE", "JOB_ROUTER_ENTRIES_CMD")
"""The knobs that gave all of a router's routes at once."""

_GROUP_REFERENCE: Final = re.compile(r"\\\d")


def read_transforms(config_of: Callable[[str], Config]) -> list[Transform]:
    """Read the transforms and routes that a daemon may use. `config_of` gives each daemon's view of the config."""
    has_router = any("job_router_" in key for key in config_of("SCHEDD").table.definitions)
    kinds = (JOB_TRANSFORM, ROUTE, ROUTER_TRANSFORM) if has_router else (JOB_TRANSFORM,)
    return [
        _read(kind, definition, config_of(kind.daemon).table)
        for kind in kinds
        for definition in _definitions_in_use(kind, config_of(kind.daemon))
    ]


def _definitions_in_use(kind: TransformKind, config: Config) -> Iterator[Definition]:
    """Yield the definitions that are listed; and if the lists are not all known, the blocks that could be."""
    table = config.table
    lists = [_expanded(table, table.find(name)) for name in kind.lists]
    names = [f"{kind.prefix}{tag}".upper() for each in lists for tag in split_words(each.string)]
    if not table.is_complete or not all(each.known for each in lists):
        used = used_macros(table)
        unused = (name for name in config.explicit_names() if name.lower() not in used)
        names += (name for name in unused if name.startswith(kind.prefix) and _is_block(table.find(name)))
    for name in dict.fromkeys(names):
        if name not in kind.lists and (definition := table.find(name)) and definition.origin:
            yield definition
    if kind is ROUTE:
        old = map(table.find, ("JOB_ROUTER_DEFAULTS", "JOB_ROUTER_ENTRIES"))
        yield from (each for each in old if each and each.origin)


def _is_block(definition: Definition | None) -> bool:
    """Return whether a value can only be meant as a transform, and not as a macro for one to use."""
    return definition is not None and bool(re.search(r"(?i)\n|^\[|^(eval)?set\s", definition.value.string))


def _expanded(table: MacroTable, definition: Definition | None) -> TracedText:
    with suppress(InputError):
        return Expander(table).expand(definition.value) if definition else TracedText("")
    return TracedText.hole("its macros cannot be expanded")


def _read(kind: TransformKind, definition: Definition, table: MacroTable) -> Transform:
    transform = Transform(kind, definition)
    has_one_tag = kind.prefix in definition.name.upper()
    text = definition.value if has_one_tag else _expanded(table, definition)
    transform.is_classad = text.string.lstrip().startswith(("[", "/*"))
    if transform.is_classad:
        read_classads(transform, _expanded(table, definition))
    elif has_one_tag:
        read_native(transform, table)
    return transform


def transform_expressions(transforms: Iterable[Transform]) -> Iterator[Expression]:
    return (expression for transform in transforms for expression in transform.expressions)


def attributes_set_by(transforms: Iterable[Transform], table: MacroTable) -> set[str]:
    r"""Return the attributes, in lower case, that these transforms set.

    A name such as `orig_\0` stands for each word of the config that it could become.
    """
    names = {name.string.lower() for transform in transforms for name in transform.sets}
    templates = {name for name in names if "\\" in name}
    patterns = [
        r"\w*".join(map(re.escape, parts)) for each in templates if any(parts := _GROUP_REFERENCE.split(each))
    ]
    if patterns:
        words = {word for _, value in written_values(table) for word in re.findall(r"\w+", value)}
        names.update(filter(re.compile("|".join(patterns)).fullmatch, words))
    return names - templates

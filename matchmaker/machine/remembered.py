"""Working something out once for all the pairs of a slot and a job that agree in the attributes that it reads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, Final, Generic, NoReturn, TypeAlias, TypeVar

from classad.model import Attributes, Environment, Expr

Answer = TypeVar("Answer")
_Reads: TypeAlias = dict[tuple[bool, str], Expr | None]
"""What was found under each name, in the order of reading. The flag says whether that was in the job."""

_MAX_ANSWERS: Final = 4096


class _Unrepeatable(Exception):
    """The answer rests on the clock, on chance, or on a whole ad."""


def _unrepeatable(*_: object) -> NoReturn:
    raise _Unrepeatable


class _NoChance(Random):
    """A generator that refuses to draw."""

    random = getrandbits = _unrepeatable


class _Watched:
    """An ad that notes in `reads` what it is asked for."""

    def __init__(self, ad: Attributes, reads: _Reads, *, is_job: bool) -> None:
        self._ad, self._reads, self._is_job = ad, reads, is_job

    def get(self, name: str, /) -> Expr | None:
        tree = self._reads[self._is_job, name] = self._ad.get(name)
        return tree

    spelled_trees = _unrepeatable


@dataclass(slots=True)
class _Question:
    """The attribute to read next. Each of its values leads to a further question, or to a tuple of the answer."""

    is_job: bool
    name: str
    outcomes: dict[Expr | None, Any] = field(default_factory=dict)


class Remembered(Generic[Answer]):
    """Wraps a function of a slot, a job and the environment. Its past readings form a tree of questions.

    So a known answer reads just the attributes that working it out would. The answers must not be changed.
    """

    def __init__(
        self, compute: Callable[[Attributes, Attributes, Environment], Answer], environment: Environment
    ) -> None:
        self._compute, self._environment = compute, environment
        self._watchful = replace(environment, now=_unrepeatable, random=_NoChance(0))
        self._root: dict[Expr | None, Any] = {}  # the first question is under None
        self._count = 0

    def __call__(self, slot: Attributes, job: Attributes) -> Answer:
        node = self._root.get(None)
        while type(node) is _Question:
            node = node.outcomes.get((job if node.is_job else slot).get(node.name))
        return node[0] if node else self._learn(slot, job)

    def _learn(self, slot: Attributes, job: Attributes) -> Answer:
        reads: _Reads = {}
        try:
            watched = _Watched(slot, reads, is_job=False), _Watched(job, reads, is_job=True)
            answer = self._compute(*watched, self._watchful)
        except _Unrepeatable:
            return self._compute(slot, job, self._environment)
        if self._count >= _MAX_ANSWERS:
            self._root, self._count = {}, 0
        outcomes, found = self._root, None
        for (is_job, name), tree in reads.items():
            question = outcomes.setdefault(found, _Question(is_job, name))
            if type(question) is not _Question or (question.is_job, question.name) != (is_job, name):
                return answer  # a registered function has answered differently, so nothing follows from this
            outcomes, found = question.outcomes, tree
        outcomes[found] = (answer,)
        self._count += 1
        return answer

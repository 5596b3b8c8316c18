"""Request ads as rows of keys, so that telling whether two agree in some attributes is quick."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from operator import itemgetter
from typing import Final, Generic, TypeVar

import numpy as np

from classad.columnar import EVERYTHING, Column, Indices, KeyedAd, Keys, Pairing, TableEvaluator, run_bounds

Answer = TypeVar("Answer")

_FEW_ANSWERS: Final = 1024
_FEW_VALUES: Final = 4096


def _nothing(_: Keys) -> None:
    return None


class Shared(Generic[Answer]):
    """One question's answers, each for all the requests that agree in the attributes that it has read."""

    def __init__(
        self, evaluator: TableEvaluator, places: dict[str, int], ask: Callable[[Pairing], Answer]
    ) -> None:
        self._evaluator, self._places, self._ask = evaluator, places, ask
        self.read: set[str] = set()
        self._key: Callable[[Keys], Hashable] = _nothing
        self._answers: dict[Hashable, tuple[object, Answer, Pairing]] = {}
        self._room = _FEW_ANSWERS

    def answer(self, row: Keys, version: object) -> Answer:
        key = self._key(row)
        known = self._answers.get(key)
        if known is not None and known[0] is version:
            return known[1]
        pairing = self._evaluator.against(KeyedAd(self._places, row)) if known is None else known[2]
        answer, reads = self._ask(pairing), pairing.reads
        if not self.read.issuperset(reads) and self._widen({*reads} - self.read):
            if known is not None:  # the pairing was another request's, which differs in what is now read
                return self.answer(row, version)
            key = self._key(row)
        if EVERYTHING not in reads:
            self._answers[key] = version, answer, pairing
        return answer

    def _widen(self, names: set[str]) -> bool:
        """Returns whether that tells more requests apart."""
        self.read |= names
        if names.isdisjoint(self._places):
            return False
        self._key = itemgetter(*(place for name, place in self._places.items() if name in self.read))
        self._answers = {}
        return True

    def prune(self, version: object) -> None:
        """Once the answers have doubled, keep only those that were last given for this version."""
        if len(self._answers) > self._room:
            self._answers = {key: known for key, known in self._answers.items() if known[0] is version}
            self._room = max(_FEW_ANSWERS, 2 * len(self._answers))


class RequestRows:
    """Each autocluster's row, with a key for each of `names`.

    Where nearly every job has a value to itself, a cycle may reach only a few, and neighbours agree in the rest.
    """

    def __init__(self, columns: Mapping[str, Column], first_jobs: Indices) -> None:
        common = {name: column for name, column in columns.items() if len(column.dictionary) <= _FEW_VALUES}
        personal = {name: column for name, column in columns.items() if name not in common}
        self.names = [*common, *personal]
        self._personal = [
            (each.dictionary.key, each.codes.take(first_jobs).data) for each in personal.values()
        ]
        codes = [column.codes.take(first_jobs) for column in common.values()]
        bounds = run_bounds(codes, len(first_jobs))
        self._run_of = np.arange(len(bounds) - 1).repeat(bounds[1:] - bounds[:-1]).data
        keys = [
            map(column.dictionary.keys().__getitem__, each.take(bounds[:-1]).tolist())
            for column, each in zip(common.values(), codes, strict=True)
        ]
        self._common: list[Keys] = list(zip(*keys, strict=True)) if keys else [()]

    def __getitem__(self, autocluster: int) -> Keys:
        row = self._common[self._run_of[autocluster]]
        for key, codes in self._personal:
            row += (key(codes[autocluster]),)
        return row

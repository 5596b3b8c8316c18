"""Request ads as rows of keys, so that telling whether two agree in some attributes is quick."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from operator import getitem, itemgetter
from typing import Final, Generic, TypeVar

import numpy as np

from classad.columnar.classes import Indices
from classad.columnar.column import Column, Dictionary
from classad.columnar.keys import Key, KeyedAd, Keys
from classad.columnar.protocol import EVERYTHING, Pairing, TableEvaluator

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
        self._read: set[str] = set()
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
        if not self._read.issuperset(reads) and self._widen({*reads} - self._read):
            if known is not None:  # the pairing was another request's, which differs in what is now read
                return self.answer(row, version)
            key = self._key(row)
        if EVERYTHING not in reads:
            self._answers[key] = version, answer, pairing
        return answer

    def _widen(self, names: set[str]) -> bool:
        """Returns whether that tells more requests apart."""
        self._read |= names
        if names.isdisjoint(self._places):
            return False
        self._key = itemgetter(*(place for name, place in self._places.items() if name in self._read))
        self._answers = {}
        return True

    def prune(self, version: object) -> None:
        """Once the answers have doubled, keep only those that were last given for this version."""
        if len(self._answers) > self._room:
            self._answers = {key: known for key, known in self._answers.items() if known[0] is version}
            self._room = max(_FEW_ANSWERS, 2 * len(self._answers))


class RequestRows:
    """Each autocluster's row, with a key for each of `names`."""

    def __init__(self, columns: Mapping[str, Column], first_jobs: Indices) -> None:
        self.names = list(columns)
        self._keys = [_keys_by_code(column.dictionary) for column in columns.values()]
        self._codes = np.empty((len(columns), len(first_jobs)), np.int32)
        for codes, column in zip(self._codes, columns.values(), strict=True):
            column.codes.take(first_jobs, out=codes, mode="clip")

    def __getitem__(self, autocluster: int) -> Keys:
        return tuple(map(getitem, self._keys, self._codes[:, autocluster].tolist()))


class _KeysOnDemand:
    def __init__(self, dictionary: Dictionary) -> None:
        self._dictionary = dictionary

    def __getitem__(self, code: int) -> Key:
        return self._dictionary.key(code)


def _keys_by_code(dictionary: Dictionary) -> list[Key] | _KeysOnDemand:
    """Where nearly every job has a value to itself, a cycle may reach only a few."""
    return dictionary.keys() if len(dictionary) <= _FEW_VALUES else _KeysOnDemand(dictionary)

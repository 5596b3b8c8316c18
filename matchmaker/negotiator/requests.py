"""Request ads as rows of small numbers, so that telling whether two agree in some attributes is quick."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from operator import itemgetter
from typing import Any, Final, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from classad.columnar.column import Column, Dictionary
from classad.columnar.protocol import EVERYTHING, Pairing, TableEvaluator
from classad.syntax.tree import Expr

Answer = TypeVar("Answer")

_MOST_TREES: Final = 500_000
_FEW: Final = 4096


class Catalogue:
    """Numbers each distinct tree, for as many cycles as it can. Number 0 is no attribute."""

    def __init__(self) -> None:
        self.trees: list[Expr | None] = [None]
        self._numbers: dict[Expr | None, int] = {None: 0}
        self._by_code: dict[str, tuple[Dictionary, NDArray[np.intp]]] = {}

    @property
    def is_full(self) -> bool:
        return len(self.trees) > _MOST_TREES

    def number(self, tree: Expr | None) -> int:
        number = self._numbers.setdefault(tree, len(self.trees))
        if number == len(self.trees):
            self.trees.append(tree)
        return number

    def numbers(self, name: str, dictionary: Dictionary, codes: NDArray[Any]) -> NDArray[np.intp]:
        known, by_code = self._by_code.get(name, (None, np.empty(0, np.intp)))
        by_code = by_code if known is dictionary else by_code[:0]
        if len(by_code) < len(dictionary):
            by_code = np.concatenate([by_code, np.full(len(dictionary) - len(by_code), -1)])
            self._by_code[name] = dictionary, by_code
        used = np.bincount(codes, minlength=len(by_code)) > 0
        for code in np.flatnonzero(used & (by_code < 0)).tolist():
            by_code[code] = self.number(dictionary.tree(code))
        return by_code.take(codes)


class RequestAd(Mapping[str, Expr]):
    """`places` says where in `row` each attribute's number is."""

    __slots__ = ("_trees", "places", "row")

    def __init__(self, places: dict[str, int], row: tuple[int, ...], trees: list[Expr | None]) -> None:
        self.places, self.row, self._trees = places, row, trees

    def get(self, name: str, default: Any = None, /) -> Any:
        place = self.places.get(name)
        return default if place is None else self._trees[self.row[place]] or default

    def __getitem__(self, name: str) -> Expr:
        tree: Expr | None = self.get(name)
        if tree is None:
            raise KeyError(name)
        return tree

    def __iter__(self) -> Iterator[str]:
        return (name for name, place in self.places.items() if self.row[place])

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _nothing(_: tuple[int, ...]) -> None:
    return None


class Shared(Generic[Answer]):
    """One question's answers, each for all the requests that agree in the attributes that it has read."""

    def __init__(
        self, evaluator: TableEvaluator, places: dict[str, int], ask: Callable[[Pairing], Answer]
    ) -> None:
        self._evaluator, self._places, self._ask = evaluator, places, ask
        self._read: set[int] = set()
        self._key: Callable[[tuple[int, ...]], Hashable] = _nothing
        self._answers: dict[Hashable, tuple[object, Answer, Pairing, int]] = {}
        self._room = _FEW

    def answer(self, ad: RequestAd, version: object) -> Answer:
        key = self._key(ad.row)
        known = self._answers.get(key)
        if known is not None and known[0] is version:
            return known[1]
        pairing = self._evaluator.against(ad) if known is None else known[2]
        answer, reads = self._ask(pairing), pairing.reads
        if known is not None and known[3] == len(reads):
            self._answers[key] = version, answer, pairing, known[3]
            return answer
        read = {self._places[name] for name in reads if name in self._places}
        if not read <= self._read:
            self._read |= read
            self._key, self._answers = itemgetter(*self._read), {}
            if known is not None:  # the pairing was another request's, which differs in what is now read
                return self.answer(ad, version)
        if EVERYTHING not in reads:
            self._answers[self._key(ad.row)] = version, answer, pairing, len(reads)
        return answer

    def prune(self, version: object) -> None:
        """Once the answers have doubled, keep only those that were last given for this version."""
        if len(self._answers) > self._room:
            self._answers = {key: known for key, known in self._answers.items() if known[0] is version}
            self._room = max(_FEW, 2 * len(self._answers))


class RequestRows:
    """Each autocluster's row. Values that nearly every job has to itself are numbered only when asked for."""

    def __init__(self, catalogue: Catalogue, columns: Mapping[str, Column], count: int) -> None:
        self.names, self._catalogue = list(columns), catalogue
        self.matrix = np.zeros((count, len(columns)), np.int32)
        self._late: list[tuple[int, Column]] = []
        for place, (name, column) in enumerate(columns.items()):
            if count > _FEW and len(column.dictionary) > _FEW and name != "requirements":
                self._late.append((place, column))
            else:
                self.matrix[:, place] = catalogue.numbers(name, column.dictionary, column.codes)

    def __getitem__(self, autocluster: int) -> tuple[int, ...]:
        row = self.matrix[autocluster].tolist()
        for place, column in self._late:
            row[place] = self._catalogue.number(column.tree(column.codes[autocluster]))
        return tuple(row)

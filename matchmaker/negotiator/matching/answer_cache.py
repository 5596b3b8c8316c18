"""Evaluating an expression once for all the requests that agree in the attributes that it reads."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Generic, TypeVar

from classad.columnar import ALL_ATTRIBUTES, KeyedAd, KeyTuple, Pairing, TableEvaluator
from matchmaker.negotiator import thresholds

Answer = TypeVar("Answer")


class AnswerCache(Generic[Answer]):
    """Caches what `compute` gives for a request ad paired with all the slots.

    A request ad is a tuple of keys, and `index_of` says which attribute is where. The cache's key is made of just
    the attributes that `compute` has read so far. When it reads another, the key widens and the cache starts again.
    """

    def __init__(
        self, evaluator: TableEvaluator, index_of: dict[str, int], compute: Callable[[Pairing], Answer]
    ) -> None:
        self._evaluator, self._index_of, self._compute = evaluator, index_of, compute
        self.names_read: set[str] = set()
        self._key: Callable[[KeyTuple], Hashable] = lambda attrs: None
        # Each entry holds the version of the slots, the answer for that version, and the pairing that gave it.
        self._entries: dict[Hashable, tuple[object, Answer, Pairing]] = {}
        self._size_after_pruning = 0

    def answer(self, attrs: KeyTuple, version: object) -> Answer:
        """Return the answer for a request ad. `version` is the slots' current one."""
        key = self._key(attrs)
        entry = self._entries.get(key)
        if entry is None:
            pairing = self._evaluator.against(KeyedAd(self._index_of, attrs))
        else:
            cached_version, answer, pairing = entry
            if cached_version is version:
                return answer
        answer, reads = self._compute(pairing), pairing.reads
        if not self.names_read.issuperset(reads) and self._widen_key({*reads} - self.names_read):
            if entry is not None:  # the pairing was another request's, which may differ in what was just read
                return self.answer(attrs, version)
            key = self._key(attrs)
        if ALL_ATTRIBUTES not in reads:
            self._entries[key] = version, answer, pairing
        return answer

    def _widen_key(self, names: set[str]) -> bool:
        """Note that these attributes have been read too. Return whether the key has changed."""
        self.names_read |= names
        if names.isdisjoint(self._index_of):
            return False
        self._key = itemgetter(*(index for name, index in self._index_of.items() if name in self.names_read))
        self._entries = {}
        return True

    def prune(self, version: object) -> None:
        """If the cache is large and has doubled since it was last pruned, keep only this version's answers."""
        size = len(self._entries)
        if size > thresholds.MAX_UNPRUNED_ANSWERS and size > 2 * self._size_after_pruning:
            self._entries = {key: entry for key, entry in self._entries.items() if entry[0] is version}
            self._size_after_pruning = len(self._entries)

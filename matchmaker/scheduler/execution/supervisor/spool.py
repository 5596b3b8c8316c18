"""What a job keeps from one run to the next: its last checkpoint, or its outputs at an eviction."""

import os
from collections.abc import Callable

from .task_folder import remove_tree
from .transfer import Item, copy, items_of, link, sync


class Spool:
    """A job's folder in the pool's spool. Each save is a numbered folder that appears whole, and the last counts."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def _numbers(self) -> list[int]:
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        return sorted(int(name) for name in names if name.isdecimal())

    def items(self) -> list[Item]:
        numbers = self._numbers()
        return list(items_of(f"{numbers[-1]}/", self._folder, preserve=False)) if numbers else []

    def save(self, items: list[Item], heed: Callable[[], None]) -> None:
        """Add these to what was saved before, all of them or none."""
        draft, numbers = f"{self._folder}/draft", self._numbers()
        remove_tree(draft)
        os.makedirs(draft, 0o700)
        try:
            kept = self._kept_beside(items)
            for item in kept:
                if item.is_folder or not link(item, f"{draft}/{item.name}"):
                    copy(item, f"{draft}/{item.name}", heed, durable=True)
            for item in items:
                copy(item, f"{draft}/{item.name}", heed, durable=True)
            for name in {".", *(item.name for item in kept + items if item.is_folder)}:
                sync(f"{draft}/{name}")
            os.rename(draft, f"{self._folder}/{max(numbers, default=0) + 1}")
        finally:
            remove_tree(draft)
        sync(self._folder)
        sync(os.path.dirname(self._folder))
        for number in numbers:
            remove_tree(f"{self._folder}/{number}")

    def _kept_beside(self, items: list[Item]) -> list[Item]:
        """Return what was saved before, less what these replace. A file may take a folder's place, or the reverse."""
        is_folder, replaced, kept = {item.name: item.is_folder for item in items}, set[str](), []
        for old in self.items():
            is_merged = old.is_folder and is_folder.get(old.name)
            if (old.name in is_folder and not is_merged) or os.path.dirname(old.name) in replaced:
                replaced.add(old.name)
            else:
                kept.append(old)
        return kept

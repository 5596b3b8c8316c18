"""What a job keeps from one run to the next: its last checkpoint, or its outputs at an eviction."""

import os
from collections.abc import Callable, Iterable

from .task_folder import remove_tree
from .transfer import Item, copy, items_of, sync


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

    def save(self, items: Iterable[Item], heed: Callable[[], None]) -> None:
        """Add these to what was saved before, all of them or none."""
        draft, numbers = f"{self._folder}/draft", self._numbers()
        remove_tree(draft)
        os.makedirs(draft, 0o700)
        try:
            folders = [draft]
            for item in {item.name: item for item in (*self.items(), *items)}.values():
                copy(item, f"{draft}/{item.name}", heed, durable=True)
                folders += [f"{draft}/{item.name}"] if item.is_folder else []
            for folder in folders:
                sync(folder)
            os.rename(draft, f"{self._folder}/{max(numbers, default=0) + 1}")
        finally:
            remove_tree(draft)
        sync(self._folder)
        sync(os.path.dirname(self._folder))
        for number in numbers:
            remove_tree(f"{self._folder}/{number}")

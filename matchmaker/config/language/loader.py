"""Which files a config consists of, and in what order they are read. No command is ever run."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Final

from classad import InputError
from classad.interpreter import evaluate
from classad.model import Call, Literal
from matchmaker.config.language.checkout import (
    CONFIG_FOLDER,
    find_in_checkout,
    reads_as_config,
    root_file_in,
)
from matchmaker.config.language.config_reader import ConfigReader, IncludeContext
from matchmaker.config.language.expander import Expander
from matchmaker.config.language.file_cache import MAX_FILE_BYTES, FileCache
from matchmaker.config.language.lines import is_dump
from matchmaker.config.language.macro_table import MacroTable, Remark
from matchmaker.config.language.statements import WorkCounter
from matchmaker.config.language.template_tags import tag_pattern
from matchmaker.config.language.text import Origin, TracedText

MAX_FILES: Final = 2000
_EXTERNAL_COMMENT: Final = re.compile(
    r"^[ \t]*#\s*matchmaker:\s*external\b[ =](.*)", re.MULTILINE | re.IGNORECASE
)


class ConfigLoader:
    """Adds one source to a table, with all that it includes and the local files and folders that it names."""

    def __init__(self, table: MacroTable, files: FileCache) -> None:
        self._table, self._files = table, files
        self._earlier_definitions = dict(table.definitions)
        self._files_read = 0
        self._open_files: list[str] = []

    def load_text(self, text: str, file: str) -> None:
        """Read a text, which may reach neither files nor the environment."""
        if len(text) > MAX_FILE_BYTES:
            raise InputError(f"a config may have at most {MAX_FILE_BYTES:,} characters", file)
        context = IncludeContext(from_file=False, work=WorkCounter())
        self._read(text, file, context)
        if not is_dump(text):
            self._read_local_configs(context)

    def load_path(self, path: str) -> None:
        """Read a root file, a folder or a dump."""
        folder, path = path, root_file_in(path, self._files) or path
        options = self._table.options
        if "config_root" not in options.facts:
            facts = {**options.facts, "config_root": str(Path(path).absolute().parent)}
            self._table.options = replace(options, facts=facts)
        context = IncludeContext(from_file=True, work=WorkCounter())
        if self._files.listing(path) is not None:
            self._read_folder_without_root(path, context)
        else:
            self._read_file(path, context)
            if is_dump(self._files.text(path)):  # it already holds what its local files set
                return
        self._read_local_configs(context)
        if self._files.listing(left_out := str(Path(folder, CONFIG_FOLDER))) and not self._was_read(left_out):
            cause = f"{left_out} is not read, as LOCAL_CONFIG_DIR does not name it"
            self._table.missing_includes.append(Remark(Origin(path, 1, 1), cause))

    def _read_folder_without_root(self, path: str, context: IncludeContext) -> None:
        """Read a `config.d`; or a folder that has one, in the order in which a packaged root file names its parts."""
        if self._files.listing(inner := str(Path(path, CONFIG_FOLDER))) is None:
            self._read_folder(path, context)
            return
        self._read_folder(inner, context)
        self._read_folder(
            path, context, only=lambda name: reads_as_config(str(Path(path, name)), self._files)
        )

    def include(self, path: TracedText, origin: Origin, context: IncludeContext, *, required: bool) -> None:
        """Read a file or a folder that the config names at `origin`, or note why we cannot."""
        name, unread = path.string.strip(), self._table.unread_includes
        if self._files_read >= MAX_FILES:
            raise InputError(f"a config may read at most {MAX_FILES:,} files", *origin)
        if name.endswith("|"):
            unread.append(Remark(origin, f"HTCondor runs `{path.shown.strip()[:-1].strip()}`"))
            return
        if not context.from_file:
            unread.append(
                Remark(origin, f"{path.shown.strip()} is not read, as this config was given as text")
            )
            return
        found = as_named = self._files.find(name, origin.file) if name and path.known else None
        if name and self._table.options.searches_checkout:
            found = find_in_checkout(name, origin.file, self._files)
            if found != as_named:
                self._table.stand_ins.append(
                    Remark(origin, f"{found} is read in place of {path.shown.strip()}")
                )
        if found is None and not path.known:
            unread.append(Remark(origin, f"the name `{path.shown}` is not known in full"))
        elif found is None:
            self._note_missing(name, origin, required=required)
        elif found != as_named and self._was_read(found):  # two paths have led to the same one in a checkout
            return
        elif self._files.listing(found) is not None:
            self._read_folder(found, context)
        elif found in self._open_files:
            raise InputError(f"{name} includes itself", *origin)
        else:
            self._read_file(found, context)

    def _was_read(self, path: str) -> bool:
        files = (Path(file).absolute() for file in self._table.files)
        return any(Path(path).absolute() in (file, file.parent) for file in files)

    def _note_missing(self, name: str, origin: Origin, *, required: bool) -> None:
        if required:
            self._table.unread_includes.append(Remark(origin, f"{name} cannot be read here"))
        # If its folder is here, an optional part is missing for HTCondor too.
        elif not self._files.find(str(Path(name).parent), origin.file):
            cause = f"{name} is optional and cannot be read here, so it counts as empty"
            self._table.missing_includes.append(Remark(origin, cause))

    def _read(self, text: str, file: str, context: IncludeContext) -> None:
        table = self._table
        table.files[file] = text
        if declared := re.findall(r"[^\s,]+", " ".join(_EXTERNAL_COMMENT.findall(text))):
            table.options = replace(table.options, external=(*table.options.external, *declared))
        text = text.removeprefix("\ufeff")
        context.work.characters += len(text)
        dump = is_dump(text)
        tags = None if dump else tag_pattern(text, file, self._is_macro if table.options.tolerant else None)
        if tags:
            table.templates.add(file)
        reader = ConfigReader(table, self, context, is_dump=dump, has_tags=bool(tags))
        reader.read(self._files.lines(text, file, tags))

    def _is_macro(self, key: str) -> bool:
        return key in self._table.definitions or key in ("hour", "minute")

    def _read_file(self, path: str, context: IncludeContext) -> None:
        self._files_read += 1
        self._open_files.append(path)
        try:
            self._read(self._files.text(path), path, context)
        finally:
            self._open_files.pop()

    def _read_folder(self, path: str, context: IncludeContext, only: Callable[[str], bool] = bool) -> None:
        excluded = Literal(self._value("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP").string)
        for name in filter(only, self._files.listing(path) or []):
            if not (excluded.value and evaluate(Call("regexp", (excluded, Literal(name)))) is True):
                self._read_file(str(Path(path, name)), context)

    def _read_local_configs(self, context: IncludeContext) -> None:
        """Read the local folders, then the local files, and then any folders that those have added."""
        done: set[str] = set()
        self._read_local_folders(done, context)
        # Each local file may change the list of those that follow it.
        while pending := self._local_paths("LOCAL_CONFIG_FILE", done):
            path, origin = pending[0]
            done.add(path.string)
            optional = self._value("REQUIRE_LOCAL_CONFIG_FILE").string.lower().startswith(("f", "0"))
            self.include(path, origin, context, required=not optional)
        self._read_local_folders(done, context)

    def _read_local_folders(self, done: set[str], context: IncludeContext) -> None:
        for path, origin in self._local_paths("LOCAL_CONFIG_DIR", done):
            done.add(path.string)
            self.include(path, origin, context, required=False)

    def _local_paths(self, knob: str, done: set[str]) -> list[tuple[TracedText, Origin]]:
        """Return the paths that a knob lists and that are not `done`, if this source set the knob."""
        definition = self._table.find(knob)
        if not definition or not definition.origin:
            return []
        if self._earlier_definitions.get(definition.name.lower()) is definition:
            return []
        value = self._value(knob)
        is_command = value.string.rstrip().endswith("|")
        items = re.finditer(r".+" if is_command else r"[^\s,]+", value.string)
        return [(value.part(*item.span()), definition.origin) for item in items if item[0] not in done]

    def _value(self, knob: str) -> TracedText:
        return Expander(self._table).value(knob) or TracedText("")

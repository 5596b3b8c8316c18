"""Which files a config consists of, and in what order. No command is ever run."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Final

from classad import InputError
from classad.interpreter import evaluate
from classad.model import Call, Literal
from matchmaker.config.language.file_cache import MAX_FILE_BYTES, Disk
from matchmaker.config.language.lines import is_dump, is_template
from matchmaker.config.language.expander import Expander
from matchmaker.config.language.statements import Source
from matchmaker.config.language.macro_table import Definition, Remark, Table
from matchmaker.config.language.text import Origin, Text

MAX_FILES: Final = 2000
ROOT_FILE: Final = "condor_config"
_EXTERNAL: Final = re.compile(r"^[ \t]*#\s*matchmaker:\s*external\b[ =](.*)", re.MULTILINE | re.IGNORECASE)


class Reader:
    """Adds one root source, and all that it names, to a table."""

    def __init__(self, table: Table, disk: Disk) -> None:
        self.table, self.disk = table, disk
        self.work = self._files = 0
        self._open: list[str] = []

    def read_text(self, text: str, file: str) -> None:
        """Text reaches neither files nor the environment."""
        if len(text) > MAX_FILE_BYTES:
            raise InputError(f"a config may have at most {MAX_FILE_BYTES:,} characters", file)
        before, source = dict(self.table.definitions), Source(self.table, self)
        self._run(text, file, source)
        if not is_dump(text):
            self._locals(before, source)

    def read_path(self, path: str) -> None:
        if ROOT_FILE in (self.disk.listing(path) or ()):
            path = str(Path(path, ROOT_FILE))
        before, source = dict(self.table.definitions), Source(self.table, self, from_file=True)
        if "config_root" not in self.table.setting.facts:
            facts = {**self.table.setting.facts, "config_root": str(Path(path).absolute().parent)}
            self.table.setting = replace(self.table.setting, facts=facts)
        if self.disk.listing(path) is not None:
            self._folder(path, source)
        else:
            self._file(path, source)
            if is_dump(self.disk.text(path)):
                return
        self._locals(before, source)

    def _run(self, text: str, file: str, source: Source) -> None:
        self.table.files[file] = text
        if declared := re.findall(r"[^\s,]+", " ".join(_EXTERNAL.findall(text))):
            self.table.setting = replace(
                self.table.setting, external=(*self.table.setting.external, *declared)
            )
        text, dump = text.removeprefix("\ufeff"), is_dump(text.removeprefix("\ufeff"))
        self.work += len(text)
        templated = not dump and is_template(text, file)
        replace(source, dump=dump, templated=templated, branches=[]).run(self.disk.lines(text, file))

    def _file(self, path: str, source: Source) -> None:
        self._files += 1
        self._open.append(path)
        try:
            self._run(self.disk.text(path), path, source)
        finally:
            self._open.pop()

    def _folder(self, path: str, source: Source) -> None:
        pattern = Literal(self._knob("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP").string)
        for name in self.disk.listing(path) or []:
            if not (pattern.value and evaluate(Call("regexp", (pattern, Literal(name)))) is True):
                self._file(str(Path(path, name)), source)

    def include(self, path: Text, origin: Origin, required: bool, source: Source) -> None:
        name, table = path.string.strip(), self.table
        if self._files >= MAX_FILES:
            raise InputError(f"a config may read at most {MAX_FILES:,} files", *origin)
        if name.endswith("|"):
            table.gaps.append(Remark(origin, f"HTCondor runs `{path.shown.strip()[:-1].strip()}`"))
        elif not path.known:
            table.gaps.append(Remark(origin, f"the name `{path.shown}` is not known in full"))
        elif not source.from_file:
            table.gaps.append(Remark(origin, f"{name} is not read, as this config was given as text"))
        elif not name or (found := self._find(name, origin)) is None:
            # Where its folder exists, an optional part is missing for HTCondor too.
            if required or not self.disk.find(str(Path(name).parent), origin.file):
                remarks = table.gaps if required else table.absent
                remarks.append(Remark(origin, f"{name} cannot be read here"))
        elif not found:
            return
        elif self.disk.listing(found) is not None:
            self._folder(found, source)
        elif found in self._open:
            raise InputError(f"{name} includes itself", *origin)
        else:
            self._file(found, source)

    def _find(self, name: str, origin: Origin) -> str | None:
        """A checkout has `config.d` beside the root file, and not in /etc. Empty if that was read already."""
        found = self.disk.find(name, origin.file)
        if found is None and self.table.setting.tolerant:
            found = self.disk.find(str(Path(origin.file).absolute().with_name(Path(name).name or ".d")), "")
            found = found and str(Path(origin.file).with_name(Path(found).name))
            if found and any(Path(found) in (Path(file), Path(file).parent) for file in self.table.files):
                return ""
        return found

    def _knob(self, name: str) -> Text:
        return Expander(self.table, wary=False).value(name) or Text("")

    def _locals(self, before: dict[str, Definition], source: Source) -> None:
        """The folders, then the files, of which each may name more; then any folders that they named."""
        done: set[str] = set()
        for knob in ("LOCAL_CONFIG_DIR", "LOCAL_CONFIG_FILE", "LOCAL_CONFIG_DIR"):
            files = knob.endswith("FILE")
            pending = self._named(knob, before, done)
            while pending:
                path, origin = pending.pop(0)
                done.add(path.string)
                lenient = self._knob("REQUIRE_LOCAL_CONFIG_FILE").string.lower().startswith(("f", "0"))
                self.include(path, origin, files and not lenient, source)
                pending = self._named(knob, before, done) if files else pending

    def _named(self, knob: str, before: dict[str, Definition], done: set[str]) -> list[tuple[Text, Origin]]:
        definition = self.table.find(knob)
        if not definition or not definition.origin or before.get(definition.name.lower()) is definition:
            return []
        value = self._knob(knob)
        items = re.finditer(r".+" if value.string.rstrip().endswith("|") else r"[^\s,]+", value.string)
        return [(value.part(*item.span()), definition.origin) for item in items if item[0] not in done]

"""Record the name of every knob from HTCondor's source, with how it is read and in which releases.

Run `python -m tests.matchmaker.config.record_knobs FOLDER` when a dialect moves to a newer release. The folder
holds a source tree for each of `SERIES`, named for it, as `git worktree add FOLDER/24.0 v24.0.23` makes one.
Names that HTCondor puts together at run time are not found; `matchmaker/config/knobs/families.py` lists those.
"""

import json
import math
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from matchmaker.config import DIALECTS
from tests.matchmaker.config.record import DATA

SERIES = ("7.8", "8.4", "8.6", "8.8", "9.0", "10.0", "23.0", *reversed(DIALECTS))
OLDEST_LINTED = SERIES.index("23.0")

DAEMONS = {
    "condor_collector.V6": "COLLECTOR",
    "condor_credd": "CREDD",
    "condor_gridmanager": "GRIDMANAGER",
    "condor_job_router": "JOB_ROUTER",
    "condor_master.V6": "MASTER",
    "condor_negotiator.V6": "NEGOTIATOR",
    "condor_schedd.V6": "SCHEDD",
    "condor_shadow.V6.1": "SHADOW",
    "condor_startd.V6": "STARTD",
    "condor_starter.V6.1": "STARTER",
    "defrag": "DEFRAG",
}
LIBRARY = re.compile(r"ccb|condor_(daemon_\w+(.V6)?|io|procapi|sysapi|utils|had|shared_port)")
NOT_SHIPPED = re.compile(r"test|contrib|vendor|stubs|examples|/blahp/")
OUTLIVED_BY_THE_MANUAL = {"HOLD_JOB_IF_CREDENTIAL_EXPIRES"}
READERS = {
    "param_boolean": "boolean",
    "param_boolean_crufty": "initial",
    "param_integer": "integer",
    "param_longlong": "long",
    "param_double": "real",
}

STRING = r'"(?:\\.|[^"\\\n])*"'
LITERAL_OR_COMMENT = re.compile(rf"""({STRING}|'(?:\\.|[^'\\\n])')|//[^\n]*|/\*.*?\*/""", re.DOTALL)
NAMED_STRING = re.compile(r'(?:#\s*define\s+|\bchar\b[\s\w*]*?\b)(\w+)(?:\s*\[\])?\s*=?\s*"(\w+)"\s*[;\n]')
CALL = re.compile(
    r"\b(param(?:_(?:boolean\w*|integer|longlong|double|and_insert\w+|eval_string|true|false"
    rf"|with_full_path))?|configInsert)\s*\(((?:{STRING}|[^()\"]|\((?:[^()]|\([^()]*\))*\))*)\)"
)
ARGUMENT = re.compile(rf"(?:{STRING}|\((?:[^()]|\([^()]*\))*\)|[^,])+")
READ_BY_SCRIPT = re.compile(r"""\bparam(?:\[|\.get\()\s*["']([A-Z]\w+)["']""")
IN_MANUAL = re.compile(r":macro-def:`([A-Z]\w+)[`\[]")


class Read(NamedTuple):
    """One call that reads a knob. `type` is None unless the call refuses a value that is not of that type."""

    type: str | None
    reader: str
    minimum: float = -math.inf
    maximum: float = math.inf


class Tree:
    """What one release's source and manual say of its knobs. Names are in upper case."""

    def __init__(self, root):
        code = {path: without_comments(text) for path, text in texts(root / "src", ".cpp", ".h", ".c")}
        scripts = "\n".join(
            text
            for folder in ("src", "bindings")
            for _, text in texts(root / folder, ".py", ".sh", ".pl", "")
        )
        manual = "\n".join(text for _, text in texts(root / "docs", ".rst"))
        table = re.sub(r"(?m)^\s*#.*", "", (root / "src/condor_utils/param_info.in").read_text("latin-1"))
        entries = re.findall(r"(?ms)^\[(?:\w+\.)?(\w+)\](.*?)(?=^\[|\Z)", table)
        self.ranges = {name.upper(): range_in(body) for name, body in entries if "type=int" in body}
        self.reads = defaultdict(list)
        constants = {name: value for text in code.values() for name, value in NAMED_STRING.findall(text)}
        for path, text in code.items():
            for function, arguments in CALL.findall(text):
                self._add_call(function, ARGUMENT.findall(arguments), constants, reader_of(path))

        listed = (
            *(name for name, _ in entries),
            *set(IN_MANUAL.findall(manual)) - OUTLIVED_BY_THE_MANUAL,
            *READ_BY_SCRIPT.findall(scripts),
        )
        in_defaults = re.findall(r"\$\w*\(([A-Z]+_[A-Z_]+)[:)]", table)
        self.names = {*self.reads, *map(str.upper, listed), *in_defaults}
        strings = " ".join(found for text in code.values() for found in re.findall(STRING, text))
        self.words = self.names | set(re.findall(r"\w+", f"{strings} {scripts}".upper()))
        """Whatever might be a knob's name. Only a name that is not among these is sure not to be read."""

    def _add_call(self, function, arguments, constants, reader):
        arguments = [each.strip() for each in arguments]
        for each in arguments[: 1 if function in READERS else 2]:
            name = (
                each[1:-1] if re.fullmatch(r'"[A-Za-z]\w+"', each) else each.isupper() and constants.get(each)
            )
            if name:
                self.reads[name.upper()].append(self._read(name.upper(), function, arguments[1:], reader))
                return

    def _read(self, name, function, arguments, reader):
        type = READERS.get(function)
        if type in ("integer", "long") and len(arguments) > 1 and arguments[1] in ("true", "false"):
            # The form with a result to fill in: value, use_default, default, check_ranges, minimum, maximum.
            arguments = (
                arguments[2:3] + arguments[4:]
                if arguments[3:4] != ["false"]
                else ["", "", "", *arguments[6:]]
            )
        is_switch = type in ("boolean", "initial")
        ads = arguments[2:4] if is_switch else arguments[3:5]
        if type is None or set(ads) - {"NULL", "nullptr", "true", "false"}:
            return Read(None, reader)
        if is_switch:
            return Read(type, reader)
        # For an integer, HTCondor's table of defaults overrides the caller's range, even by having none.
        limits = self.ranges.get(name) if type != "real" else None
        return Read(type, reader, *(limits or bounds(arguments[1:3])))

    def usage(self, name):
        """Return the reads that decide what a knob may hold. A tool that only takes its text does not count."""
        reads = self.reads.get(name, [])
        checked = [read for read in reads if read.type]
        return reads if any(not read.type and read.reader != "TOOL" for read in reads) else checked or reads


def texts(folder, *suffixes):
    for path in sorted(folder.rglob("*")):
        within = path.relative_to(folder)
        if path.suffix in suffixes and path.is_file() and not NOT_SHIPPED.search(f"/{within}"):
            yield within, path.read_text("latin-1")


def without_comments(code):
    code = LITERAL_OR_COMMENT.sub(lambda found: found[1] or " ", code)
    return re.sub(r"(?ms)^\s*#\s*if 0\b.*?^\s*#\s*(?:if|else|endif)", "", code)


def reader_of(path):
    """Return the daemon whose source a file is, `TOOL` for a tool's, and nothing for what daemons share."""
    folder = path.parts[0]
    if folder in DAEMONS:
        return DAEMONS[folder]
    return "" if LIBRARY.fullmatch(folder) and not path.name.startswith("submit_") else "TOOL"


def bounds(limits):
    """Return a minimum and a maximum. One that is missing, or is no plain number, is no limit."""
    low, high = (float(each) if re.fullmatch(r"-?[\d.]+", each) else None for each in [*limits, "", ""][:2])
    return -math.inf if low is None else low, math.inf if high is None else high


def range_in(entry):
    found = re.search(r"(?m)^range=(.*)", entry)
    return bounds(found[1].replace(" ", "").split(",") if found else [])


def value_fields(reads):
    """Return what holds for all the reads of a knob, so that no release accepts a value that this refuses."""
    daemons = {read.reader for read in reads} - {"TOOL"} or {"TOOL"}
    types = {read.type for read in reads}
    for lenient, strict in (("initial", "boolean"), ("long", "integer")):
        types -= {strict} if lenient in types else set()
    if len(types) != 1 or None in types:
        return {}
    fields = {"type": types.pop(), "reader": daemons.pop() if len(daemons) == 1 else ""}
    limits = {"minimum": min(read.minimum for read in reads), "maximum": max(read.maximum for read in reads)}
    return fields | {key: int(n) if n.is_integer() else n for key, n in limits.items() if math.isfinite(n)}


def row_for(name, trees):
    """Return a knob's row, or None if it is gone and the source never showed that it was read."""
    having = [index for index, tree in enumerate(trees) if name in tree.words]
    first, last = having[0], having[-1]
    is_read = any(name in tree.reads for tree in trees)
    if last < OLDEST_LINTED and not is_read:
        return None
    usages = [tree.usage(name) for tree in trees[OLDEST_LINTED + 1 :] if name in tree.names]
    row = value_fields([read for reads in usages for read in reads]) if usages and all(usages) else {}
    if is_read and first > OLDEST_LINTED:
        row["after"] = SERIES[first - 1]
    if is_read and last < len(SERIES) - 1:
        row["gone"] = SERIES[last + 1]
    return row


def record(folder):
    trees = [Tree(folder / series) for series in SERIES]
    names = set().union(*(tree.reads for tree in trees), *(tree.names for tree in trees[OLDEST_LINTED:]))
    rows = ((name, row_for(name, trees)) for name in sorted(names))
    lines = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rows if row is not None)
    (DATA / "knobs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))

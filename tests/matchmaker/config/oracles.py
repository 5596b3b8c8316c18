"""HTCondor's own reading of a config: Debian's `condor_config_val` for 23.9, and the bindings for the others."""

import ctypes
import json
import os
import re
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from matchmaker.config import DIALECTS
from tests.support.htcondor import bindings_folder, htcondor_bin
from tests.support.shared import ROOT

ENVIRONMENT = {"SITE_NAME": "north"}
# Only `make test-long` fetches the bindings of the long-term releases.
VERSIONS = [pytest.param(name, marks=pytest.mark.long) if name.endswith(".0") else name for name in DIALECTS]


def oracle_for(version):
    return Tool() if version == "23.9" else Bindings(version)


class Tool:
    """Asks 23.9's `condor_config_val`."""

    def _run(self, path, *arguments):
        return subprocess.run(
            [htcondor_bin() / "condor_config_val", *arguments],
            env={"CONDOR_CONFIG": str(path), **ENVIRONMENT},
            capture_output=True,
            text=True,
            timeout=20,
        )

    def printed(self, path, *arguments):
        return self._run(path, *arguments).stdout

    def values(self, path, names, *flags):
        """Return the expanded values of these knobs, or None if HTCondor refuses the config."""
        done = self._run(path, *flags, *(part for name in names for part in (name, "MINUTE")))
        if not done.stdout:
            return None
        return dict(zip(names, (part.strip() or None for part in _split_values(done.stdout)), strict=True))

    def _raw(self, path, *flags):
        found = re.findall(
            r"^([\w.]+) (?:= (.*)|@=(\w+)\n((?s:.*?))\n@\3)$", self.printed(path, "-dump", *flags), re.M
        )
        return {
            name: value or "\n".join(map(str.strip, block.split("\n"))) for name, value, _, block in found
        }

    def changed(self, path):
        usual = self._raw(os.devnull)
        return {
            k: v for k, v in self._raw(path).items() if usual.get(k) != v and k not in _DIFFER_FROM_RUN_TO_RUN
        }

    def defaults(self, subsystems):
        found = {k: v for k, v in self._raw(os.devnull).items() if k not in _DIFFER_FROM_RUN_TO_RUN}
        for subsystem in subsystems:
            rows = self.printed(os.devnull, "-subsystem", subsystem, "-verbose", *found)
            for name, value in re.findall(rf"^ # raw: ({subsystem}\.\w+) = (.*)$", rows, re.M):
                found[name] = value
        return found

    def templates(self):
        return {
            f"{category}:{name}": self.printed(os.devnull, "use", f"{category}:{name}").partition("\n")[2]
            for category in ("ROLE", "POLICY", "FEATURE", "SECURITY", "EXPERIMENTAL")
            for name in self.printed(os.devnull, "use", category).split()[3:]
        }


_DIFFER_FROM_RUN_TO_RUN = {"PID", "PPID", "CONFIG_ROOT", "SUBSYSTEM", "LOCALNAME"}


def _split_values(output):
    """Split the output into values. MINUTE is asked for after each, as a value may have several lines."""
    return re.split(r"^60\n", output, flags=re.MULTILINE)[:-1]


class Bindings:
    """Asks a process that forks for each question, since a bad config ends whoever reads it."""

    def __init__(self, version):
        self._version = version

    def __getattr__(self, question):
        def ask(*arguments):
            server = _server(self._version)
            print(json.dumps([question, *arguments], default=str), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        return ask


@cache
def _server(version):
    return subprocess.Popen(
        [sys.executable, "-m", __spec__.name],
        cwd=ROOT,
        env={"CONDOR_CONFIG": os.devnull, "PYTHONPATH": str(bindings_folder(version)), **ENVIRONMENT},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


class _Answers:
    """The bindings show no unexpanded value and no template, so those come from their library's functions."""

    def __init__(self):
        import htcondor2

        self.htcondor = htcondor2
        folder = Path(htcondor2.__file__).parents[1] / "htcondor.libs"
        self.library = ctypes.CDLL(str(next(folder.glob("libcondor_utils*"))))

    def _call(self, symbol, *arguments, gives=ctypes.c_char_p):
        function = self.library[symbol]
        function.restype = gives
        result = function(*(part.encode() if isinstance(part, str) else part for part in arguments))
        return result.decode() if isinstance(result, bytes) else result

    def _load(self, path):
        os.environ["CONDOR_CONFIG"] = path
        self.htcondor.reload_config()

    def values(self, path, names):
        self._load(path)
        return {name: (self._call("_Z5paramPKc", name) or "").strip() or None for name in names}

    def param(self, path, names):
        """Return what `htcondor2.param` shows, which is a number or a boolean for a knob of such a type."""
        self._load(path)
        return {name: self.htcondor.param.get(name) for name in names}

    def _raw(self):
        names = []
        visit = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_void_p)(
            lambda _, at: names.append(self._call("_Z13hash_iter_keyR8HASHITER", ctypes.c_void_p(at))) or True
        )
        self._call("_Z13foreach_paramiPFbPvR8HASHITERES_", 0, visit, None, gives=None)
        return {name: self._call("_Z16param_unexpandedPKc", name) or "" for name in names}

    def changed(self, path):
        self._load(os.devnull)  # older bindings set a knob of their own whenever they reload
        usual = self._raw()
        self._load(path)
        return {
            k: v for k, v in self._raw().items() if usual.get(k) != v and k not in _DIFFER_FROM_RUN_TO_RUN
        }

    def defaults(self, subsystems):
        found = {}
        for name in self._raw().keys() - _DIFFER_FROM_RUN_TO_RUN:
            found[name] = usual = self._call("_Z20param_default_stringPKcS0_", name, None) or ""
            for subsystem in subsystems:
                if (own := self._call("_Z20param_default_stringPKcS0_", name, subsystem) or "") != usual:
                    found[f"{subsystem}.{name}"] = own
        return found

    def templates(self):
        found, pointer = {}, ctypes.POINTER(ctypes.c_char_p)
        symbol = "_Z23param_meta_source_by_idiPPKN13condor_params14key_table_pairE"
        while entry := self._call(symbol, len(found), ctypes.byref(table := pointer()), gives=pointer):
            category, name = table[0].decode(), entry[0].decode()
            found[f"{category}:{name}"] = self._call("_Z16param_meta_valuePKcS0_Pi", category, name, None)
        return {name: text for name, text in found.items() if not name.startswith(("SUBMIT", "UPGRADE"))}


def _serve():
    answers = _Answers()
    for line in sys.stdin:
        question, *arguments = json.loads(line)
        if child := os.fork():
            if os.waitpid(child, 0)[1]:
                print("null", flush=True)
            continue
        signal.alarm(20)
        with os.fdopen(os.dup(1), "w") as output, Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
            print(json.dumps(getattr(answers, question)(*arguments)), file=output)
        os._exit(0)


if __name__ == "__main__":
    _serve()

"""Reading the examples out of the manual's pages, and running them as a reader would."""

import contextlib
import doctest
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.shared import ROOT
from tests.support.waiting import eventually

PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}
DEFAULT_PORT = "8618"


class Block(NamedTuple):
    language: str
    text: str


class Command(NamedTuple):
    """`printed` is what the page shows it to print, if it shows that. A line of `...` stands for any lines."""

    line: str
    printed: str | None


def page_text(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks_of(name):
    return [Block(*found) for found in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page_text(name))]


def commands_in(block):
    text = block.text.replace("\\\n", "")
    if block.language == "sh":
        return [Command(re.sub(r"\s+# .*", "", line), None) for line in text.splitlines() if line]
    return [Command(*found) for found in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Terminal:
    """A shell in a folder that holds the checkout's examples. `tools` comes first on its PATH."""

    def __init__(self, folder, tools):
        self.folder, self._port, self._background = folder, free_port(), []
        shutil.copytree(ROOT / "examples", folder / "examples")
        path = os.pathsep.join([str(tools), str(Path(sys.executable).parent), os.environ["PATH"]])
        self._environment = {name: value for name, value in os.environ.items() if "MATCHMAKER" not in name}
        cache = os.environ.get("CLASSAD_CACHE_DIR") or Path.home() / ".cache" / "classad-matchmaker"
        self._environment |= {
            "PATH": path,
            "HOME": str(folder),
            "CLASSAD_CACHE_DIR": str(cache),
            "no_proxy": "*",
        }

    def run(self, command):
        """`cat FILE` shows the reader a file to write, so here it writes it."""
        line = command.line.replace(DEFAULT_PORT, str(self._port))
        if shown := re.fullmatch(r"cat (\S+)", line):
            (self.folder / shown[1]).parent.mkdir(exist_ok=True)
            (self.folder / shown[1]).write_text(command.printed)
        elif exported := re.fullmatch(r"export (\w+)=.*", line):
            self._environment[exported[1]] = self._output(f'{line}; printf %s "${exported[1]}"')
        elif line.endswith("--listen &"):
            server = f"exec {line.removesuffix('&')} {self._port}"
            self._background.append(subprocess.Popen(["bash", "-c", server], **self._where()))
            eventually(lambda: is_listening(self._port))
        else:
            printed = re.sub(" +\n", "\n", self._output(line))
            if command.printed is not None:
                agrees = doctest.OutputChecker().check_output(command.printed, printed, doctest.ELLIPSIS)
                assert agrees, f"$ {line}\n{printed}"

    def _where(self):
        return {"cwd": self.folder, "env": self._environment, "stdin": subprocess.DEVNULL}

    def _output(self, line):
        done = subprocess.run(
            ["bash", "-c", line], capture_output=True, text=True, timeout=900, **self._where()
        )
        found_faults = (
            line.startswith("matchmaker lint") and done.returncode == 1 and "Traceback" not in done.stderr
        )
        assert done.returncode == 0 or found_faults, f"$ {line}\n{done.stdout}{done.stderr}"
        return done.stdout

    def close(self):
        for process in self._background:
            process.terminate()
            process.wait()

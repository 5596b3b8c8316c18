"""Record HTCondor's defaults, and the effect of each template that takes no arguments.

Run `python -m tests.matchmaker.config.record` when a dialect moves to a newer release. It needs
`make .htcondor/bin .htcondor/bindings`, which names those releases.
"""

import json
import re
import tempfile
from pathlib import Path

from matchmaker.config import DIALECTS
from matchmaker.config.dialects import DETECTED_NAMES
from tests.matchmaker.config.oracles import oracle_for
from tests.support.shared import ROOT

DATA = ROOT / "matchmaker" / "config" / "data"
SUBSYSTEMS = ("MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "SHADOW", "STARTD", "STARTER")
EARLIER = "EarlierValue"


def assigned(name, texts):
    """Return the knobs that a template, or one that it uses, may set."""
    names = re.findall(r"^\s*([\w.]+)\s*@?=", texts[name], re.MULTILINE)
    for category, inner in re.findall(r"^\s*use\s+(\w+)\s*:\s*(\w+)", texts[name], re.MULTILINE | re.I):
        names += assigned(next(key for key in texts if key.lower() == f"{category}:{inner}".lower()), texts)
    return names


def effects(oracle, name, texts, defaults, path):
    """Return the value that a template gives each knob; and a second one, if it differs for an unset knob.

    The template is used twice: once over the defaults, and once with all its knobs set to `EARLIER`.
    """

    def after(lines):
        path.write_text(f"{lines}use {name}\n")
        return oracle.changed(path)

    plain = after("")
    knobs = {knob.lower(): knob for knob in [*plain, *assigned(name, texts)]}
    plain = {knob.lower(): value for knob, value in plain.items()}
    marked = {k.lower(): v for k, v in after("".join(f"{k} = {EARLIER}\n" for k in knobs.values())).items()}
    found = {}
    for key, knob in knobs.items():
        default, alone = defaults.get(key, ""), plain.get(key, defaults.get(key, ""))
        kept = marked.get(key, default)
        if kept == EARLIER and alone == default:
            continue
        found[knob] = [kept.replace(EARLIER, f"$({knob})")]
        if kept.replace(EARLIER, default).strip() != alone.strip():
            found[knob].append(alone)
    return found


def ask(version, path):
    """Return a version's defaults and templates."""
    oracle = oracle_for(version)
    defaults = {
        name: value
        for name, value in oracle.defaults(SUBSYSTEMS).items()
        if not DETECTED_NAMES.fullmatch(name.lower())
    }
    lower = {name.lower(): value for name, value in defaults.items()}
    texts = oracle.templates()
    templates = {
        name: None if re.search(r"\$\(\d", text) else effects(oracle, name, texts, lower, path)
        for name, text in texts.items()
    }
    return {"defaults": defaults, "templates": templates}


def differences(own, newer):
    """Return the rows of `own` that a newer version does not have, and False for each name that only it has."""
    theirs, names = {name.lower(): value for name, value in newer.items()}, {name.lower() for name in own}
    changed = {name: value for name, value in own.items() if theirs.get(name.lower(), False) != value}
    return changed | {name: False for name in newer if name.lower() not in names}


def record(path):
    newer = {"defaults": {}, "templates": {}}
    for version in DIALECTS:
        for part, whole in ask(version, path).items():
            data, newer[part] = differences(whole, newer[part]), whole
            rows = (f"{json.dumps(name)}: {json.dumps(data[name])}" for name in sorted(data, key=str.lower))
            (DATA / f"{part}-{version}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder, "condor_config"))

"""Expansion equals HTCondor's own, in each dialect."""

import random
import re
from pathlib import Path

import pytest

from classad.errors import InputError, ParseError
from classad.syntax import parse, unparse
from matchmaker.config import Config, knob_defaults, template_texts
from matchmaker.config.dialects import DETECTED_NAMES
from tests.matchmaker.config.oracles import ENVIRONMENT, VERSIONS, oracle_for

CASES = Path(__file__).with_name("language.txt").read_text().splitlines()[1:]
pytestmark = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def our_values(path, names, version):
    try:
        config = Config.read(path, version).for_subsystem("TOOL")
        return {name: config.get(name) for name in names}
    except InputError:
        return None


def test_each_construct(version, tmp_path):
    oracle, path, wrong = oracle_for(version), tmp_path / "config", {}
    for case in CASES:
        path.write_text(case.replace(" ;; ", "\n") + "\n")
        if (got := our_values(path, ["X"], version)) != (expected := oracle.values(path, ["X"])):
            wrong[case] = got, expected
    assert not wrong


def random_config(rng, folder):
    """Write a root file, an included one, a folder and a local file. A knob uses only those after it."""

    def value(at):
        other = lambda: f"{rng.choice('Kk')}{rng.randrange(at + 1, 12)}"  # noqa: E731
        makers = [
            lambda: rng.choice(["a", "b c", "1 +", "/x/y.z", "$$(J)", "(", "#", "="]),
            lambda: f"$({other()})",
            lambda: f"$({other()}:d {rng.randrange(9)})",
            lambda: f"$({other()}:$({other()}))",
            lambda: f"$(K{at})",
            lambda: f"$(K{at}:first)",
            lambda: f"$(P$(N{rng.randrange(2)}))",
            lambda: rng.choice(["$INT(SUM)", "$REAL(SUM,%.1f)", "$CHOICE(N0,u,v,w)", "$SUBSTR(P1,1,3)"]),
            lambda: rng.choice(["$Fnx(P1)", "$Fp(P2)", "$ENV(SITE_NAME)", "$(HOUR)", "$(DOLLAR)"]),
        ]
        return "v" + rng.choice([" ", " \\\n   ", " \\\n# gone \\\n"]).join(
            rng.choice(makers)() + "." for _ in range(rng.randrange(4))
        )

    def statements(depth=0):
        for _ in range(rng.randrange(2, 7)):
            at, kind = rng.randrange(10), rng.random()
            if kind < 0.2 and depth < 2:
                tests = [f"defined K{at}", f"! defined K{at}", "$(N0)", "version > 24.0", "false", "$(UNSET)"]
                for keyword in ("if " + rng.choice(tests), "elif " + rng.choice(tests), "else"):
                    yield from (keyword, *statements(depth + 1))
                yield "endif"
            elif kind < 0.3:
                yield f"K{at} @=x\n  {value(at)}\n  {value(at)}\n@x"
            else:
                yield f"{rng.choice(['', '', '', 'TOOL.', 'SCHEDD.'])}K{at} = {value(at)}"

    (folder / "d").mkdir(parents=True)
    for name in ("included", "local", "d/10-b", "d/9-a", "d/Z", "d/a.bak", "d/b~", "d/.hidden"):
        (folder / name).write_text("\n".join(statements()) + "\n")
    head = f"N0 = {rng.randrange(1, 3)}\nN1 = 2\nSUM = $(N0) * 7 / 2\nP1 = /p/q.r\nP2 = s/t\n"
    head += f"LOCAL_CONFIG_FILE = {folder}/local\nLOCAL_CONFIG_DIR = {folder}/d\n"
    (folder / "root").write_text(
        head + "\n".join([*statements(), f"include : {folder}/included", *statements()]) + "\n"
    )
    return folder / "root"


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 500), marks=pytest.mark.long)])
def test_generated_configs(version, seeds, tmp_path):
    oracle, names = oracle_for(version), [f"K{at}" for at in range(10)]
    for seed in seeds:
        root = random_config(random.Random(seed), tmp_path / str(seed))
        expected = oracle.values(root, names)
        assert expected is not None
        assert our_values(root, names, version) == expected, seed


def meaning(value):
    try:
        return unparse(parse(value or "", old=True)).lower()
    except ParseError:
        return (value or "").split()


@pytest.mark.long
@pytest.mark.parametrize("arguments", ["", "(A1)", "(A1, 1, 3)", "(A1, 1, 3, 4, 5, 6)"])
@pytest.mark.parametrize(
    "before", ["", "use POLICY : Hold_If_Memory_Exceeded\nPREEMPT =\nuse POLICY : Desktop\n"]
)
def test_templates_agree_in_meaning(version, arguments, before, tmp_path):
    oracle, path, wrong = oracle_for(version), tmp_path / "config", {}
    for template in template_texts(version):
        given = arguments.replace("A1", "7") if re.search("hours|idle", template) else arguments
        given = "(A1, b, 3, 4)" if template.startswith("experimental:had") else given
        path.write_text(f"A1 = 9\n{before}use {template}{given}\n")
        changed = oracle.changed(path)
        try:
            config = Config.read(path, version)
        except InputError:
            assert not changed, template
            continue
        assert changed is not None, template
        names = [name for name in {*changed, *config.explicit_names()} if config.is_known(name)]
        for name, expected in oracle.values(path, ["A1", *names]).items():
            if meaning(config.get(name)) != meaning(expected):
                wrong[template, name] = config.get(name), expected
    assert not wrong


def test_the_recorded_defaults_and_template_names_are_htcondors(version):
    oracle = oracle_for(version)
    theirs = {name.lower(): value for name, value in oracle.defaults([]).items()}
    assert {n: v for n, v in theirs.items() if not DETECTED_NAMES.fullmatch(n)}.items() <= knob_defaults(
        version
    ).items()
    assert set(template_texts(version)) == {name.lower() for name in oracle.templates()}


@pytest.mark.parametrize("flags", [["-dump"], ["-dump", "-verbose"], ["-summary"]])
def test_what_condor_config_val_prints_reads_as_the_same_config(version, flags, tmp_path):
    root, names = random_config(random.Random(1), tmp_path), [f"K{at}" for at in range(10)]
    (tmp_path / "dump").write_text(oracle_for("23.9").printed(root, *flags))
    assert our_values(tmp_path / "dump", names, version) == oracle_for("23.9").values(root, names)
    assert "START" not in Config.read(tmp_path / "dump", version).explicit_names()

"""What the rules for slots, lists and transforms say that a daemon does, beside what HTCondor 23.9's daemons do."""

import contextlib
import re
import subprocess

import pytest

from matchmaker.bench.peer import PeerError
from matchmaker.bench.peer.daemons import daemon_config, start_daemon
from matchmaker.lint import Options, lint_text
from tests.support.htcondor import htcondor_bin
from tests.support.whole_pool import WholePool, knobs

pytestmark = pytest.mark.long

MACHINE = "NUM_CPUS = 6\nMEMORY = 6000\nMACHINE_RESOURCE_Licences = 2\n"
ONE, TWO, FOUR = (f"NUM_SLOTS_TYPE_1 = {count} ;; SLOT_TYPE_1 = " for count in (1, 2, 4))
EXITS = "exits"

# A config, the code that reports it, and the cores and MiB of each slot that the startd makes.
LAYOUTS = [
    (TWO + "cpus=1, memory=50%", None, "1/3000 1/3000"),
    (TWO + "cpus=1, memory=60%", "CA053", EXITS),
    (TWO + "cpus=1, disk=60%", "CA053", EXITS),
    (TWO + "cpus=1, swap=60%", "CA053", EXITS),
    (TWO + "cpus=4", "CA053", EXITS),
    (TWO + "licences=2", "CA053", EXITS),
    (FOUR + "25%", "CA053", EXITS),  # a core and a half counts as two
    (FOUR + "1/6", None, "1/1000 1/1000 1/1000 1/1000"),
    ("NUM_SLOTS = 7", "CA053", EXITS),
    (ONE + "100% ;; NUM_SLOTS_TYPE_2 = 1 ;; SLOT_TYPE_2 = auto", "CA053", EXITS),
    (ONE + "100% ;; NUM_SLOTS_TYPE_2 = 1 ;; SLOT_TYPE_2_BACKFILL = true", None, "6/6000 6/6000"),
    (ONE + "c=2 r=1/4", None, "2/1500"),
    (ONE + "cpus=2, gpus=0", None, "2/6000"),
    (ONE + "cores=2", "CA054", EXITS),
    (ONE + "cpus = 2, memory = 100", "CA054", EXITS),
    (ONE + "2", "CA054", EXITS),
    (ONE + "cpus=1/", "CA054", EXITS),
    (ONE + "disk=1000", "CA054", EXITS),
    ("SLOT_TYPE_0 = 50%", "CA054", EXITS),
    (ONE + "memory=2G", "CA054", "6/2"),
    (ONE + "cpus=6-1", "CA054", "6/6000"),
    (ONE + "memroy=50%", "CA054", "6/6000"),
    ("SLOT_TYPE_1 = cpus=1", "CA055", "6/6000"),
    (ONE + "50% ;; NUM_SLOTS = 3", "CA055", "3/3000"),
    ("NUM_SLOTS_TYPE_11 = 2 ;; SLOT_TYPE_11 = 50%", "CA055", "6/6000"),
]

SKIPPED, REFUSED = "undefined undefined", "refused"
# A transform's lines before `SET After 2`, the code and words of its finding, and a job's Probe and After.
TRANSFORMS = [
    ("SET Probe = 1", None, "", "1 2"),
    ("EVALSET Probe $(LIMIT) + 1", None, "", "8 2"),
    ("x = 4 ;; if defined MY.Owner ;; SET Probe $(x) ;; endif", None, "", "4 2"),
    ("SET Probe (1", "CA028", "skips the statement", "undefined 2"),
    ("EVALSET Probe 5 6", "CA028", "the rest is ignored", "5 2"),
    ("EVALSET Probe (1", "CA028", "skips the statement", "undefined 2"),
    ("EVALSET Probe TARGET.Owner", "CA014", "always undefined", "undefined 2"),
    ("REQUIREMENTS (true", "CA028", "ignores the whole transform", SKIPPED),
    ("REQUIREMENTS $(LIMIT) > 1", "CA058", "ignores the whole transform", SKIPPED),
    ("+Probe = 1", "CA058", "only a macro", "undefined 2"),
    ("Requirements = false", "CA058", "a macro that nothing uses", "undefined 2"),
    ("COPY ProcId Probe Other", "CA058", "no attribute's name", "undefined 2"),
    ("SETT Probe 1", "CA058", "refuses every job", REFUSED),
    ("SET Probe=1", "CA058", "refuses every job", REFUSED),
    ("DELETE /Probe", "CA058", "refuses every job", REFUSED),
    ("if true", "CA058", "refuses every job", REFUSED),
    ("endif", "CA058", "refuses every job", REFUSED),
    ("if ProcId > 5 ;; endif", "CA058", "refuses every job", REFUSED),
]

ROUTE = "JOB_ROUTER_ROUTE_NAMES = R ;; JOB_ROUTER_ROUTE_R @=end ;; {} ;; @end"
SOUND_ROUTE = ROUTE.format("REQUIREMENTS Owner =!= undefined ;; UNIVERSE vanilla")
ENTRIES = (
    'JOB_ROUTER_ENTRIES = [ Name = "R"; Requirements = TARGET.Owner =!= undefined; TargetUniverse = 5; ]'
)
# A router's config, the code that reports it, and the universe of each route that the router has.
ROUTES = [
    (SOUND_ROUTE, None, ["5"]),
    (SOUND_ROUTE.replace("vanilla", "vanila"), "CA058", ["9"]),
    (SOUND_ROUTE.replace("UNIVERSE", "UNIVERS"), "CA058", []),
    (ROUTE.format("REQUIREMENTS (true"), "CA028", []),
    (ROUTE.format("SET Probe 1"), "CA059", []),
    (f"{SOUND_ROUTE} ;; JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Base", "CA056", []),
    (ENTRIES, "CA059", []),
    (f"{ENTRIES} ;; JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES = true", None, ["5"]),
]


def findings(text):
    return [each for each in lint_text(text, options=Options("23.9")).findings if each.severity != "note"]


def slots_made(text):
    """Start a startd that reports to no collector, and read its slots from its log."""
    programs = htcondor_bin()
    settings = knobs.COMMON | dict.fromkeys(("BIN", "SBIN", "LIBEXEC"), programs)
    settings |= {"COLLECTOR_HOST": "", "EXECUTE": ".", "LOCAL_CONFIG_FILE": "local"}
    with contextlib.ExitStack() as stack:
        startd = start_daemon(stack, programs, "startd", settings, {"local": text})
        try:
            startd.wait_for("it made its slots", lambda: re.search("New .*allocated", startd.read("log")))
        except PeerError as error:
            assert re.search("(?s)exited.*(Ran out of|slot type|Can't define)", str(error))
            return EXITS
        sizes = re.findall(r"  slot type \d+: Cpus: (\d+)\S* Memory: (\d+)", startd.read("log"))
        return " ".join(map("/".join, sizes))


@pytest.mark.parametrize("lines, code, slots", LAYOUTS)
def test_a_startd_makes_these_slots(lines, code, slots):
    text = MACHINE + lines.replace(" ;; ", "\n") + "\n"
    assert slots_made(text) == slots
    found = findings(text)
    assert [each.rule for each in found] == ([code] if code else [])
    assert any("the startd exits" in each.message for each in found) == (slots == EXITS)


def transform(number, lines):
    """Return a config with a transform that applies only to the job whose Case is `number`."""
    body = lines.replace(" ;; ", "\n")
    only_for_this_case = "" if body.startswith("REQUIREMENTS") else f"REQUIREMENTS Case =?= {number}\n"
    return (
        f"LIMIT = 7\nJOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) T{number}\n"
        f"JOB_TRANSFORM_T{number} @=end\n{only_for_this_case}{body}\nSET After 2\n@end\n"
    )


def probe(pool, number):
    try:
        cluster = pool.submit(f"+Case = {number}\nqueue")
    except PeerError as error:
        assert "transform" in str(error)
        return REFUSED
    return pool.run("condor_q", cluster, "-af", "Probe", "After").strip()


def test_a_schedd_applies_transforms_so():
    texts = [transform(number, lines) for number, (lines, *_) in enumerate(TRANSFORMS)]
    with WholePool({}, "".join(texts)) as pool:
        assert [probe(pool, number) for number in range(len(texts))] == [each[-1] for each in TRANSFORMS]
    for text, (_, code, words, _) in zip(texts, TRANSFORMS, strict=True):
        assert [(each.rule, words in each.message) for each in findings(text)] == (
            [(code, True)] if code else []
        )


def test_a_schedd_skips_what_is_not_both_listed_and_defined():
    text = """
        SUBMIT_REQUIREMENT_NAMES = Narrow
        SUBMIT_REQUIREMENT_Narow = RequestCpus > 16
        JOB_TRANSFORM_NAMES = First
        JOB_TRANSFORM_First = SET Probe 1
        JOB_TRANSFORM_NAMES = Second Third
        JOB_TRANSFORM_Second = [ set_After = 2; ]
    """
    with WholePool({}, text) as pool:
        assert probe(pool, 0) == "undefined 2"
    assert sorted(each.rule for each in findings(text) if each.rule > "CA052") == ["CA056", "CA056", "CA057"]


def test_a_startd_never_reads_one_slots_start_or_unlisted_rank():
    text = 'SLOT1_START = Owner == "ana"\nSLOT1_RANK = 5'
    with WholePool({"node": text}) as pool:
        assert pool.run("condor_status", "-af:r", "Start", "Rank").split() == ["true", "0.0"]
    assert [each.rule for each in findings(text)].count("CA055") == 2


@pytest.mark.parametrize("lines, code, universes", ROUTES)
def test_a_router_has_these_routes(lines, code, universes, tmp_path):
    text = "DAEMON_LIST = MASTER SCHEDD JOB_ROUTER\n" + lines.replace(" ;; ", "\n") + "\n"
    settings = knobs.COMMON | dict.fromkeys(("LOG", "LOCK", "SPOOL"), tmp_path) | {"COLLECTOR_HOST": ""}
    (tmp_path / "config").write_text(daemon_config(settings) + text)
    command = [htcondor_bin() / "condor_job_router_info", "-config"]
    environment = {"CONDOR_CONFIG": str(tmp_path / "config")}
    printed = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60).stdout
    assert re.findall(r"Universe *: (\d+)", printed) == universes
    assert [each.rule for each in findings(text)] == ([code] if code else [])

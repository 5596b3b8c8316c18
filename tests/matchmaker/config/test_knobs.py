"""The table of knobs agrees with HTCondor's defaults, and with the code that reads the knobs."""

import ast
import os
import re
from dataclasses import replace

import pytest

from classad import InputError
from matchmaker import Snapshot, negotiate
from matchmaker.config import (
    DIALECTS,
    KNOBS,
    SLOT_ATTRIBUTES,
    Ads,
    Config,
    Policy,
    find_knob,
    ignored_knobs,
    is_captured,
    is_knob,
    knob_defaults,
    local_config,
    unread_knobs,
)
from matchmaker.config.dialects import DETECTED_NAMES
from matchmaker.config.knobs import closest_knob
from matchmaker.scheduler import Daemon, Pool
from matchmaker.scheduler.grid import BACKENDS, GridManager
from matchmaker.scheduler.submit import Submitter
from matchmaker.simulator import read_workload, simulate
from matchmaker.snapshot import what_if
from tests.matchmaker.config.oracles import VERSIONS, oracle_for
from tests.support.shared import ROOT

SINGLE_KNOBS = [knob for knob in KNOBS if not knob.is_family]
EXAMPLE = ROOT / "examples" / "tiered-rank"


def test_each_row_has_a_name_of_its_own_and_is_found_by_it():
    for knob in KNOBS:
        example = re.sub(r"<\w+>", "7", knob.name).lower()
        assert find_knob(example).name == knob.name or not knob.honoured_by
    assert len({knob.name for knob in KNOBS}) == len(KNOBS)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_default_is_in_the_table_only_if_htcondor_reports_none(version):
    names = [knob.name for knob in SINGLE_KNOBS if knob.default]
    assert oracle_for(version).values(os.devnull, names) == dict.fromkeys(names)
    assert not [name for name in names if knob_defaults(version).get(name.lower())]


@pytest.mark.parametrize("version", DIALECTS)
def test_a_knob_that_is_missing_in_a_version_has_no_default_there(version):
    missing = {knob.name.lower() for knob in KNOBS if version in knob.missing_in}
    assert not missing & knob_defaults(version).keys()


def test_every_other_default_is_that_of_the_bindings():
    config = Config().for_subsystem("TOOL")
    names = [knob.name for knob in SINGLE_KNOBS if config.is_known(knob.name)]
    readers = {bool: config.boolean, int: config.number, float: config.number}
    theirs = oracle_for("25.14").param(os.devnull, names)
    ours = {name: readers.get(type(value), config.get)(name) for name, value in theirs.items()}
    assert ours == {name: None if value == "" else value for name, value in theirs.items()}


@pytest.mark.parametrize("version", DIALECTS)
def test_a_number_or_a_switch_that_we_honour_can_be_read_even_if_it_is_set_to_nothing(version):
    readers = {"boolean": Config.boolean, "integer": Config.number, "real": Config.number}
    knobs = [knob for knob in SINGLE_KNOBS if knob.honoured_by and knob.type in readers and not knob.ads]
    usual = local_config().for_version(version)
    emptied = usual.with_values({knob.name: "" for knob in knobs})
    for knob in knobs:
        if knob.name not in (
            "DISK",
            "SCHEDD_ENABLE_PER_USER_MATCH_LIMITS",
        ):  # measured, and set by local_config
            assert readers[knob.type](emptied, knob.name) == readers[knob.type](usual, knob.name), knob.name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("GROUP_QUOTA_a = -1", "cannot be negative"),
        ("GROUP_QUOTA_DYNAMIC_a = 1.5", "must be a fraction from 0 to 1"),
        ("NEGOTIATOR_INTERVAL = 0", "must be at least 0.05 seconds"),
    ],
)
def test_a_number_out_of_range_is_refused_at_its_line(text, cause):
    name = text.split()[0]
    with pytest.raises(InputError, match=rf"^f:1:\d+: {name} {cause}$"):
        Config.parse(text, "f").number(name)


def test_floors_inherited_defaults_and_assumed_values_apply():
    config = Config.parse("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS = 0\nGROUP_AUTOREGROUP = 2 > 1")
    assert config.integer("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS") == 1
    assert config.boolean("GROUP_AUTOREGROUP_physics.hep") is True
    assert config.integer("MAX_JOBS_RUNNING") == 10_000


@pytest.mark.parametrize(
    ("name", "family", "ads"),
    [
        ("group_quota_physics.hep", "GROUP_QUOTA_<group>", None),
        ("GROUP_QUOTA_DYNAMIC_physics", "GROUP_QUOTA_DYNAMIC_<group>", None),
        ("GROUP_QUOTA_ROUND_ROBIN_RATE", "GROUP_QUOTA_ROUND_ROBIN_RATE", None),
        ("SLOT_TYPE_2_START", "SLOT_TYPE_<n>_<knob>", Ads("slot", "job")),
        ("SLOT_TYPE_2_PARTITIONABLE", "SLOT_TYPE_<n>_PARTITIONABLE", None),
        ("SYSTEM_PERIODIC_HOLD_Memory_REASON", "SYSTEM_PERIODIC_<rule>_REASON", Ads("job")),
        ("db.read_LIMIT", "<name>_LIMIT", None),
    ],
)
def test_a_name_belongs_to_its_most_specific_row(name, family, ads):
    knob = find_knob(name)
    assert (knob.name, knob.ads) == (family, ads)


def test_no_part_both_honours_a_knob_and_names_it_as_left_out():
    assert [knob.name for knob in KNOBS if set(knob.would_change) & set(knob.honoured_by)] == []


def test_a_capture_keeps_policy_and_nothing_that_names_a_host_or_a_secret():
    assert all(map(is_captured, ["preemption_rank", "GROUP_QUOTA_a.b", "license_LIMIT"]))
    assert not any(map(is_captured, ["CONDOR_HOST", "SEC_PASSWORD_FILE", "EXECUTE", "GROUP_x_y"]))


def test_settings_that_change_nothing_are_found():
    config = Config.parse("PREEMPTION_REQUIRMENTS = 1\nN = 2\nRANK = $(N)\nSCHEDD.JOB_START_DELAY = 9", "f")
    assert [str(error) for error in unread_knobs(config, ["f"])] == [
        "f:1:1: nothing reads PREEMPTION_REQUIRMENTS; did you mean PREEMPTION_REQUIREMENTS?"
    ]
    assert ignored_knobs(config, "simulator") == ["SCHEDD.JOB_START_DELAY"]
    assert is_knob("collector_host") and closest_knob("zzz") is None


@pytest.fixture(scope="module")
def reads_in_source():
    """Each call such as `config.number("NAME")` in the project, as the name and the other arguments."""
    methods = {
        "number",
        "integer",
        "boolean",
        "string",
        "strings",
        "expression",
        "expression_or_default",
        "explicit",
    }
    reads = []
    for path in (ROOT / "matchmaker").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.Call(ast.Attribute(owner, method), [ast.Constant(str(name)), *rest]):
                    if method in methods and "config" in ast.unparse(owner):
                        reads.append((name, rest))
    assert reads
    return [(name, rest) for name, rest in reads if not DETECTED_NAMES.fullmatch(name.lower())]


def test_every_knob_that_the_source_reads_by_name_is_in_the_table(reads_in_source):
    assert [name for name, _ in reads_in_source if not find_knob(name)] == []


def test_no_read_repeats_a_default(reads_in_source):
    assert [name for name, rest in reads_in_source if rest and isinstance(rest[0], ast.Constant)] == []


# Each knob here leads to others that are read only when it is set.
GATEWAYS = """
GROUP_NAMES = a
DAEMON_LIST = DEFRAG
SYSTEM_PERIODIC_HOLD_NAMES = b
SYSTEM_PERIODIC_HOLD = false
SYSTEM_PERIODIC_REMOVE = false
SYSTEM_PERIODIC_HOLD_b = false
SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = true
"""
TEMPLATE = "SUBMIT_TEMPLATE_NAMES = Small\nSUBMIT_TEMPLATE_Small = request_cpus = 1\n"
LIMITED_JOB = """executable = /bin/true
concurrency_limits = db.read
requirements = Memory > 0
retry_request_memory = 1G
input = /bin/true
use template : Small
queue"""


def example_pool():
    """Return the example, with a partitionable slot that takes any job, under the gateways."""
    snapshot = Snapshot.read(EXAMPLE)
    pslot = {"Name": "slot1@big", "PartitionableSlot": True, "State": "Unclaimed", "Requirements": True}
    slots = [*snapshot.slots, pslot | {"Cpus": 8, "Memory": 64000, "Disk": 10**9, "Start": True}]
    job = {"ClusterId": 1, "ProcId": 0, "JobStatus": 1, "Owner": "ann", "Requirements": True}
    snapshot = replace(snapshot, slots=slots, jobs=[job])
    return what_if(snapshot, Config.parse(GATEWAYS), changed=SLOT_ATTRIBUTES)[0]


def run_negotiator(folder):
    changed = example_pool()
    assert negotiate(changed, engine="reference").starts
    Policy(changed.config).concurrency_limit("db.read")


def run_scheduler(folder):
    for layout in ("", "NUM_SLOTS_TYPE_1 = 1\nMACHINE_RESOURCE_Bricks = 2", "CONSUMPTION_POLICY = true"):
        config = local_config().with_text(GATEWAYS + TEMPLATE + layout)
        with Daemon(folder, config) as daemon:
            daemon.pool.submit(LIMITED_JOB)
            daemon.run(until_empty=True)
    with Pool(folder) as pool:
        for resource, make_backend in BACKENDS.items():
            account = ["http://127.0.0.1:1", "id", "secret"] if resource == "ec2" else []
            GridManager(pool, resource, make_backend(config, *account))


def run_simulator(folder):
    changed = example_pool()
    simulate(changed, workload=read_workload(EXAMPLE / "jobs.toml"), hours=0.1)
    Policy(changed.config).concurrency_limit("db.read")


@pytest.mark.parametrize(
    ("component", "run"),
    [("negotiator", run_negotiator), ("scheduler", run_scheduler), ("simulator", run_simulator)],
)
def test_a_component_asks_for_every_knob_that_it_honours_and_for_none_outside_the_table(
    component, run, tmp_path, monkeypatch
):
    asked = set()
    for owner, method in ((Config, Config.text), (Config, Config.origin), (Submitter, Submitter.knob)):

        def spy(self, name, method=method):
            asked.add(name.upper())
            return method(self, name)

        monkeypatch.setattr(owner, method.__name__, spy)
    run(tmp_path / "pool")
    # A knob may also be read through another's default, as MAX_CONCURRENT_UPLOADS is.
    defaults = " ".join(knob_defaults("25.14").get(name.lower(), "") for name in asked)
    asked |= set(filter(find_knob, re.findall(r"\$\((\w+)", defaults)))
    rows = {name: find_knob(name) for name in asked if not DETECTED_NAMES.fullmatch(name.lower())}
    assert not [name for name, knob in rows.items() if knob is None]
    honoured = {knob.name for knob in KNOBS if component in knob.honoured_by}
    assert sorted(honoured - {knob.name for knob in rows.values()}) == []

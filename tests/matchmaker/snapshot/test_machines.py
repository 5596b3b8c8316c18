"""Machines that are added to a snapshot from a description, and those that are taken away."""

import pytest

from classad import ExprTree, InputError
from matchmaker import negotiate
from matchmaker.snapshot import MachineChanges, read_machines, swept
from tests.support.simulation import busy, job, machines, no_slots, pool, slot, with_machines

NODE = 'name = "node"; cpus = 4; memory = 8192'


def changed(snapshot, changes):
    return with_machines(snapshot, changes).applied_to(snapshot)


def names(snapshot):
    return snapshot.slots.column("Name").strings()


def test_each_machine_gets_a_name_that_is_not_taken():
    captured = pool([slot(1, Name="slot1@node2", Machine="node2")])
    added = machines(f"{NODE}; count = 2", 'name = "r9.example.org"; cpus = 1; memory = 9')
    assert names(changed(captured, added).snapshot) == [
        "slot1@node2",
        "slot1@node1",
        "slot1@node3",
        "slot1@r9-1.example.org",
    ]


def test_a_described_machine_reads_the_pools_config_and_then_its_own():
    added = machines(
        NODE, 'name = "split"; cpus = 2; memory = 100; config = "NUM_SLOTS = 2\\nRANK = $(RANK) + 1"'
    )
    slots = changed(no_slots("RANK = 5"), added).snapshot.slots
    assert [(ad["Cpus"], ad["Memory"], ad.eval("Rank")) for ad in slots] == [
        (4, 8192, 5),
        (1, 50, 6),
        (1, 50, 6),
    ]


def test_a_copy_is_empty_and_may_have_another_size():
    whole = {
        "PartitionableSlot": True,
        "TotalSlotCpus": 8,
        "TotalSlotMemory": 8192,
        "Start": ExprTree("Vip"),
        "Site": 7,
    }
    half = {"Machine": "node", "Cpus": 4, "Memory": 4096}
    captured = pool(
        [slot(1, **half, **whole), slot(1, Name="slot1_1@node", DynamicSlot=True, **half, **busy("ann", 60))]
    )
    added = machines('name = "same"; like = "node"', 'name = "big"; like = "node"; cpus = 99; gpus = 2')
    _, _, same, big = changed(captured, added).snapshot.slots
    assert (same["Cpus"], same["Memory"], same["State"], same["Machine"]) == (8, 8192, "Unclaimed", "same1")
    assert (big["Cpus"], big["Memory"], big["GPUs"], big["Site"], str(big["Start"])) == (
        99,
        8192,
        2,
        7,
        "Vip",
    )


def test_a_removed_machine_goes_whole_and_its_job_is_matched_again():
    slots = [
        slot(1, Name="slot1@a", Machine="a", Rack="r1"),
        slot(2, Name="slot2@a", Machine="a", **busy("ann", 60)),
        slot(1, Name="slot1@b", Machine="b", Rack="r2"),
    ]
    captured = pool(slots, jobs=[job(1, "ann", JobStatus=2, RemoteHost="slot2@a")])
    assert not negotiate(captured).matches
    without, notes = changed(captured, MachineChanges.without('Rack == "r1"'))
    assert [(match.job, match.slot) for match in negotiate(without).matches] == [("1.0", "slot1@b")]
    assert names(without) == ["slot1@b"] and "go back to the queue: 1." in " ".join(notes)


def test_a_constraint_that_no_machine_meets_is_refused():
    with pytest.raises(InputError, match=r"no machine meets .*no slot has racks; did you mean Rack"):
        changed(pool([slot(1, Rack="r1")]), MachineChanges.without('Racks == "r1"'))


def test_one_cycle_sees_only_the_machines_of_the_start():
    later = machines(f'{NODE}; start = "1h"', 'name = "now"; cpus = 1; memory = 9; start = "0s"')
    assert names(changed(no_slots(), later).snapshot) == ["slot1@now1"]


def test_jobs_that_read_what_a_described_machine_lacks_are_named():
    captured = pool([slot(1, HasCVMFS=True)], jobs=[job(1, "ann", Requirements=ExprTree("TARGET.HasCVMFS"))])
    assert "lack what some jobs' Requirements read: HasCVMFS" in " ".join(
        changed(captured, machines(NODE)).notes
    )


def test_a_sweep_sets_a_groups_count():
    variants = swept([with_machines(empty := no_slots(), machines(NODE))], ["node.count=0..4:2"])
    assert [len(each.applied_to(empty).snapshot.slots) for each in variants] == [0, 2, 4]
    for wrong in ("nod.count=1,2", "node.count=1,x", "node.cpus=0,1"):
        with pytest.raises(InputError, match="--sweep"):
            swept(variants[:1], [wrong])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cuont = 2", "did you mean `count`"),
        ("count = -1", "whole number from 0"),
        ("count = 2.5", "whole number"),
        ('start = "soon"', "`start` is wrong"),
        ('stop = "0s"', "must come after `start`"),
        ('gpus = "two"', "`gpus` must be a whole number"),
        ("gpus = [{ cuont = 4 }]", "did you mean `count`"),
        ("gpus = [4]", "a list such as"),
        ('expressions = { Start = "1 +" }', "no ClassAd expression"),
        ('attributes = { Start = "Owner == 1" }', "would be a string"),
        ("attributes = { Cpus = 3 }", "follows from the key `cpus`"),
        ("count = ", "not TOML"),
        ('config = "NUM_SLOTS = 9"', "cannot share the machine's Cpus"),
    ],
)
def test_a_mistake_has_its_line_and_cause(line, cause):
    with pytest.raises(InputError, match=cause) as error:
        changed(no_slots(), machines(f"{NODE}; count = 1", f"{NODE}; {line}"))
    assert error.value.line == 10 and error.value.file.endswith("machines.toml")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('name = "a"; cpus = 1', "have no `memory`"),
        (NODE + '; config = "RESERVED_MEMORY = 20000"', "Memory"),
        ('name = "a"; like = "nod"', "not in the pool; did you mean node"),
        ('name = "a"; like = "node"; cpus = 9', "divided into 2 slots"),
    ],
)
def test_a_mistake_in_a_whole_table_has_the_line_of_its_heading(keys, cause):
    with pytest.raises(InputError, match=cause) as error:
        changed(pool(2), machines(NODE, keys))
    assert error.value.line == 5


def test_a_file_from_windows_reads_like_a_clean_one(tmp_path):
    text = '\n# ours\n[[machines]]\nname = "a"\ncpus = 2\nmemory = 9\nconfig = """\nRANK = 1\n"""\n'
    (path := tmp_path / "a.toml").write_text(text)
    clean = read_machines(path)
    path.write_bytes(text.replace("cpus", "CPUs").replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_machines(path) == clean


def test_a_machine_may_be_described_as_an_admin_would_configure_it():
    added = machines('name = "a"; cpus = 2; memory = "16GB"; gpus = 2; config = "use FEATURE : GPUs"')
    (ad,) = changed(no_slots(), added).snapshot.slots
    assert (ad["Memory"], ad["GPUs"]) == (16384, 2)

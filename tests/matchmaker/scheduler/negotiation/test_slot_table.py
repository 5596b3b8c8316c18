"""The negotiator's table of slots is written only where a slot has changed, and must still say what the slots do."""

from random import Random

from classad.syntax import parse
from matchmaker import Config
from matchmaker.scheduler import Ad, MemoryStore, Scheduler, VirtualClock
from tests.support.pools import FakeExecutor
from tests.support.small_pools import slot

KEYS = """name state activity cpus memory slottype dynamicslot partitionableslot numdynamicslots remoteuser
    accountinggroup concurrencylimits currentrank""".split()


def test_rows_follow_dynamic_slots_that_come_and_go():
    random, clock, rows_seen = Random(1), VirtualClock(1_800_000_000), 0
    machines = [slot(f"slot1@{host}", Cpus=12, Memory=64_000, PartitionableSlot=True) for host in "ab"]
    executor = FakeExecutor(clock)
    scheduler = Scheduler(Config(), machines, clock=clock, store=MemoryStore(), executor=executor)
    parts = scheduler._parts
    for _ in range(40):
        with scheduler.transaction() as queue:
            for job in list(scheduler.jobs.values()):
                if job.run is not None and random.random() < 0.2:
                    queue.vacate(job, fast=True)
            ad = Ad({"Owner": random.choice(["ann", "bob"]), "Requirements": parse("true")})
            ad.set(RequestCpus=random.choice([1, 2]), RequestMemory=random.choice([512, 1024]))
            ad.update(
                {
                    "AccountingGroup": random.choice([None, "bio"]),
                    "ConcurrencyLimits": random.choice([None, "db"]),
                }
            )
            queue.submit(queue.new_cluster_id(), ad, [Ad()])
        clock.now += 60
        scheduler.step()
        parts.slot_table.mark_stale(parts.startd.pop_changed_slots())
        table = parts.slot_table.table()
        rows = sorted(([table.row(row).get(key) for key in KEYS] for row in range(len(table))), key=str)
        assert rows == sorted(([each.get(key) for key in KEYS] for each in scheduler.slots.values()), key=str)
        rows_seen += len(rows)
    assert rows_seen > 300

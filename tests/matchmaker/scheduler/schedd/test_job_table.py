"""The grouping of jobs into autoclusters."""

from random import Random

from classad.columnar import AdTable
from classad.syntax import parse
from matchmaker.config import Config
from matchmaker.machine import StartdConfigs
from matchmaker.negotiator import WEIGHT_OF_SLOT, Autoclusterer
from matchmaker.scheduler import Ad, Job, JobId
from matchmaker.scheduler.schedd import JobTable, MemberSchedd, MemberSchedds


def test_only_a_significant_attribute_parts_a_job_from_its_cluster():
    slots = AdTable([{"Name": "slot1", "Requirements": parse('TARGET.Project == "bio"')}])
    autoclusterer = Autoclusterer(slots, Config(), StartdConfigs(Config()), [(Config(), {})])
    table = JobTable(autoclusterer, MemberSchedds(MemberSchedd("", Config())), with_weights=False)
    cluster = Ad({"Owner": "ann", "Project": "bio"})
    plain, evicted, other = (
        table.autocluster_of(Job(JobId(1, proc), Ad(own, cluster)))
        for proc, own in enumerate([{}, {"CurrentHosts": 0, "NumVacates": 1}, {"Project": "astro"}])
    )
    assert evicted is plain and other is not plain


def test_a_job_in_layers_is_in_the_autocluster_of_its_flat_copy():
    slots = AdTable([{"Name": "slot1", "Requirements": parse("TARGET.A > 0")}])
    autoclusterer = Autoclusterer(slots, Config(), StartdConfigs(Config()), [(Config(), {})])
    table = JobTable(autoclusterer, MemberSchedds(MemberSchedd("", Config())), with_weights=False)
    random, autoclusters = Random(1), set()
    names, entries = (
        ["A", "B", "C", "JobPrio", "Requirements"],
        [1, 1.0, True, None, *map(parse, ["B", "B + 1", "B + 2", "C + 1"])],
    )

    def layer(below):
        return Ad({name: random.choice(entries) for name in random.sample(names, random.randrange(3))}, below)

    for _ in range(200):
        cluster = layer(layer(Ad({"Owner": "ann"})))
        for job in (Job(JobId(1, proc), layer(cluster)) for proc in range(3)):
            autoclusters.add(found := table.autocluster_of(job))
            assert found.sort_key[2] == -job.integer("JobPrio")
            assert found is table.autocluster_of(Job(job.id, job.flattened()))
    assert 50 < len(autoclusters) < 450


def test_a_job_keeps_its_weight_when_the_rows_of_others_go():
    autoclusterer = Autoclusterer(
        AdTable([{"Name": "slot1"}]), Config(), StartdConfigs(Config()), [(Config(), {})]
    )
    table = JobTable(autoclusterer, MemberSchedds(MemberSchedd("", Config())), with_weights=True)
    jobs = [Job(JobId(1, proc), Ad({"Owner": "ann"})) for proc in range(200)]
    for job in jobs:
        table.list_running(job)
        table.weigh(job, Ad(dict.fromkeys(["Cpus", "SlotWeight"], job.id.proc / 2)))
    for job in jobs[:150]:
        job.gone = True
        table.hide(job)
    procs, weights = (table.table().column(name).finite_numbers() for name in ("ProcId", WEIGHT_OF_SLOT))
    assert len(procs) < 200 and list(weights) == list(procs / 2)

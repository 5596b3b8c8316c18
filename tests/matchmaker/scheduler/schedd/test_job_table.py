"""The grouping of jobs into autoclusters."""

from classad.columnar import AdTable
from classad.syntax import parse
from matchmaker.config import Config
from matchmaker.machine import StartdConfigs
from matchmaker.negotiator import Autoclusterer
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

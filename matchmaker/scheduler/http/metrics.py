"""The route `/metrics`, in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from matchmaker.scheduler.daemon import CycleTotals
from matchmaker.scheduler.http.pools import RequestPool
from matchmaker.scheduler.model import Status
from matchmaker.scheduler.pool import Pool

router = APIRouter()


@dataclass
class _PoolCollector(Collector):
    """Counts the pool's jobs and slots anew for each scrape, and adds the daemon's totals."""

    pool: Pool
    cycle_totals: CycleTotals

    def collect(self) -> Iterator[Metric]:
        statuses = Counter(job.status for job in self.pool.jobs())
        jobs = GaugeMetricFamily("matchmaker_jobs", "Jobs in the queue.", labels=["status"])
        for status in Status:
            jobs.add_metric([status.name.lower()], statuses[status])
        yield jobs
        slots = GaugeMetricFamily("matchmaker_slots", "Slots.", labels=["state", "activity"])
        states = Counter((ad.text("State"), ad.text("Activity")) for ad in self.pool.slots())
        for labels, count in states.items():
            slots.add_metric(labels, count)
        yield slots
        cycle_totals = self.cycle_totals
        yield SummaryMetricFamily(
            "matchmaker_cycle_seconds", "Negotiation cycles.", cycle_totals.cycles, cycle_totals.cycle_seconds
        )
        yield CounterMetricFamily("matchmaker_matches", "Matches made by negotiation.", cycle_totals.matches)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(pool: RequestPool, request: Request) -> Response:
    """Report the counts of jobs and slots, and of the cycles since the daemon started."""
    text = generate_latest(_PoolCollector(pool, CycleTotals(**request.state.cycle_totals)))
    return Response(text, media_type="text/plain; version=0.0.4")

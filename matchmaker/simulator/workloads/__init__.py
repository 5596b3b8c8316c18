"""Workloads."""

from matchmaker.simulator.workloads.loading import read_workload
from matchmaker.simulator.workloads.workload import Arrival, Workload

__all__ = ["Arrival", "Workload", "read_workload"]

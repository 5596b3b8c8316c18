"""The attributes that HTCondor's daemons measure, and that therefore change with no event to cause it."""

from typing import Final

MEASURED_IN_A_SLOT: Final = frozenset(
    """KeyboardIdle ConsoleIdle LoadAvg TotalLoadAvg CondorLoadAvg TotalCondorLoadAvg CpuIsBusy CpuBusyTime
    CpusUsage""".split()
)
MEASURED_IN_A_JOB: Final = frozenset(
    """MemoryUsage ResidentSetSize ProportionalSetSizeKb ImageSize DiskUsage RemoteUserCpu RemoteSysCpu GPUsUsage
    GPUsAverageUsage GPUsMemoryUsage""".split()
)

"""Finding each idle job's one obstacle. Start with `diagnosis.py`; `obstacles.py` lists what it can find."""

from matchmaker.explain.causes.devices import (
    DeviceCensus,
    DeviceTest,
    device_test,
    device_tests,
    properties_of,
)
from matchmaker.explain.causes.diagnosis import Diagnosis, Finding
from matchmaker.explain.causes.machines import EmptyMachines
from matchmaker.explain.causes.obstacles import Obstacle
from matchmaker.explain.causes.spelling import probably_meant, renamed

__all__ = [
    "DeviceCensus",
    "DeviceTest",
    "Diagnosis",
    "EmptyMachines",
    "Finding",
    "Obstacle",
    "device_test",
    "device_tests",
    "probably_meant",
    "properties_of",
    "renamed",
]

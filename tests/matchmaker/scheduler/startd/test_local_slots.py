"""The ads with which a machine's slots begin. Each case is held against our startd and against a real one."""

import pytest

from matchmaker.scheduler import Ad, local_config
from matchmaker.scheduler.startd import slot_ads
from tests.support.slot_ads import MACHINE, assert_advertised, slots_of
from tests.support.whole_pool import WholePool

STATIC = "SLOT_TYPE_1_PARTITIONABLE = false\nSLOT_TYPE_1 = auto\n"
TWO_TYPES = STATIC + "SLOT_TYPE_2 = auto\nNUM_SLOTS_TYPE_2 = 1\n"

# A config, and the text of some attributes in slot1, slot2 and so on. None is an attribute that the slot lacks.
CASES = {
    "shares-not-named-are-auto": (
        STATIC + "SLOT_TYPE_1 = memory=25%\nNUM_SLOTS_TYPE_1 = 2",
        {"Cpus": ["2", "2"], "Memory": ["2048", "2048"], "TotalSlots": ["2", "2"]},
    ),
    "the-first-slots-get-what-is-over": (
        STATIC + "NUM_SLOTS_TYPE_1 = 4\nMACHINE_RESOURCE_Licences = 2 + 3",
        {"Licences": ["2", "1", "1", "1"], "TotalLicences": ["5"] * 4},
    ),
    "devices-are-dealt-in-order": (
        STATIC + "NUM_SLOTS_TYPE_1 = 2\nMACHINE_RESOURCE_Fpgas = a, b, c",
        {"AssignedFpgas": ['"a,b"', '"c"'], "AvailableFpgas": ["{Fpgas_a, Fpgas_b}", "{Fpgas_c}"]},
    ),
    "devices-are-a-sorted-set": ("MACHINE_RESOURCE_Fpgas = b, a, b", {"AssignedFpgas": ['"a,b"']}),
    "an-offline-device-is-not-offered": (
        "MACHINE_RESOURCE_Fpgas = a, b, c\nOFFLINE_MACHINE_RESOURCE_Fpgas = b",
        {"Fpgas": ["2"], "AvailableFpgas": ["{Fpgas_a, Fpgas_c}"]},
    ),
    "a-type-has-its-own-policy": (
        TWO_TYPES + 'RANK = 1\nSLOT_TYPE_2_RANK = 2\nSLOT_TYPE_2_START = Owner == "ann"\n'
        "SLOT_TYPE_1_MAXJOBRETIREMENTTIME = 60\nSLOT_TYPE_2_MAXJOBRETIREMENTTIME = 90",
        {"Rank": ["1", "2"], "Start": ["true", 'Owner == "ann"'], "MaxJobRetirementTime": ["60", "90"]},
    ),
    "an-empty-policy-for-a-type-is-the-machines": (
        TWO_TYPES + "RANK = 1\nSLOT_TYPE_2_RANK =",
        {"Rank": ["1", "1"]},
    ),
    "an-empty-attribute-for-a-type-is-removed": (
        TWO_TYPES + 'STARTD_ATTRS = Lab\nLab = "a"\nSLOT_TYPE_2_Lab =',
        {"Lab": ['"a"', None]},
    ),
    "a-type-lists-attributes-of-its-own": (
        TWO_TYPES + 'SLOT_TYPE_2_STARTD_ATTRS = Lab\nLab = "a"',
        {"Lab": [None, '"a"']},
    ),
    "one-slot-has-its-own-listed-attributes": (
        TWO_TYPES + 'STARTD_ATTRS = Lab Rank\nLab = "a"\nSLOT2_Lab = "b"\nRANK = 1\nSLOT2_RANK = 2',
        {"Lab": ['"a"', '"b"'], "Rank": ["1", "2"]},
    ),
    "but-no-policy-that-is-not-listed": (
        TWO_TYPES + "RANK = 1\nSLOT2_RANK = 2",
        {"Rank": ["1", "1"]},
    ),
    "and-never-its-own-start": (
        TWO_TYPES + "STARTD_ATTRS = Start\nSTART = true\nSLOT2_START = false",
        {"Start": ["true", "true"]},
    ),
    "a-consumption-policy-is-advertised": (
        "CONSUMPTION_POLICY = true\nCONSUMPTION_MEMORY = 512\nSLOT_TYPE_1_CONSUMPTION_CPUS = 2",
        {"ConsumptionCpus": ["2"], "ConsumptionMemory": ["512"]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_our_startd(case):
    config, expected = CASES[case]
    slots = [
        Ad(ad) for ad in slot_ads(local_config().for_version("23.9").with_text(MACHINE + config), 1 << 30)
    ]
    assert_advertised(slots, expected)


@pytest.mark.long
def test_real_startds():
    with WholePool({case: config for case, (config, _) in CASES.items()}) as pool:
        advertised = pool.slots()
    for case, (_, expected) in CASES.items():
        assert_advertised(slots_of(advertised, case), expected)

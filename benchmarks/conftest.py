import functools

import pytest

from benchmarks import ratios
from benchmarks.pools import write_pool
from tests.support.shared import shared_path

RATIOS = []


def pytest_addoption(parser):
    parser.addoption("--scale", type=float, default=1.0, help="multiplies the pools' slots and jobs")
    parser.addoption("--seed", type=int, default=1, help="of the pools")


@pytest.fixture(scope="session")
def pool(tmp_path_factory, pytestconfig):
    """Gives the folder of a benchmark pool, which is written once."""

    @functools.cache
    def folder(kind, scale=1):
        if kind == "ospool":
            shared_path("data/ospool-slots.ads.gz")
        size = scale * pytestconfig.getoption("--scale")
        return write_pool(kind, tmp_path_factory.mktemp(kind), size, pytestconfig.getoption("--seed"))

    return folder


@pytest.fixture
def record():
    return lambda *fields, **more: RATIOS.append(ratios.Ratio(*fields, **more))


def pytest_terminal_summary(terminalreporter, config):
    if RATIOS:
        terminalreporter.section("ratios")
        for line in ratios.table(RATIOS):
            terminalreporter.write_line(line)
        ratios.save(RATIOS, config.rootpath / ".benchmarks")

"""What `config_text` writes is read back unchanged, by us and by HTCondor."""

import pytest

from matchmaker.config import DIALECTS, Config, config_text
from tests.matchmaker.config.oracles import oracle_for

VALUES = {
    "PLAIN": 'regexp("^a$", Owner) # kept',
    "MACROS": "$(HOUR) $ENV(HOME) $INT(1) $$(Memory)",
    "BACKSLASH": "C:\\",
    "BLOCK": "first\\\n# no comment\n\n@end\nOTHER = 1",
    "TAGS": "{{a}} {% b %} <%= c %>",
    "LAST": "1",
}


def test_we_read_back_the_same_values_and_no_others():
    config = Config().with_values(VALUES)
    assert {name: config.get(name) for name in config.explicit_names()} == VALUES


@pytest.mark.parametrize("version", DIALECTS)
def test_htcondor_reads_back_the_same_values(version, tmp_path):
    (tmp_path / "config").write_text(config_text(VALUES))
    assert oracle_for(version).values(tmp_path / "config", [*VALUES, "OTHER"]) == VALUES | {"OTHER": None}

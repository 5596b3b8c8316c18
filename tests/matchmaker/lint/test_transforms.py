"""Where the findings in transforms and lists land, and which attributes a transform is known to set."""

import pytest

from matchmaker.config import Config
from matchmaker.lint import Options, lint_text
from matchmaker.lint.transforms import attributes_set_by, read_transforms

NATIVE = """\
JOB_TRANSFORM_NAMES = Wide
JOB_TRANSFORM_Wide @=end
  # a comment
  limit = 8
  SET IsWide RequestCpus > $(limit) && \\
      toLowr(Owner) != "ana"
  RENAME /^Auth.*/ orig_\\0
  COPY Lab OldLab
@end
SYSTEM_PERIODIC_HOLD = orig_AuthToken =?= "revoked"
"""
CLASSAD = """\
JOB_TRANSFORM_NAMES = Wide
JOB_TRANSFORM_Wide @=end
[
  copy_Lab = "OldLab"; /* [ */
  eval_set_Group = toLowr(Owner);
]
@end
"""


@pytest.mark.parametrize("text, line, column", [(NATIVE, 6, 7), (CLASSAD, 5, 20)])
def test_a_finding_lands_on_its_word(text, line, column):
    (finding,) = lint_text(text, options=Options("24.0", select=["CA029"])).findings
    assert (finding.place.line, finding.place.column) == (line, column)


@pytest.mark.parametrize(
    "text, expected",
    [(NATIVE, {"iswide", "oldlab", "orig_", "orig_authtoken"}), (CLASSAD, {"oldlab", "group"})],
)
def test_only_the_attributes_that_are_set_count(text, expected):
    config = Config.parse(text)
    assert attributes_set_by(read_transforms(config.for_subsystem), config.table) == expected


@pytest.mark.parametrize("version, is_read", [("23.9", True), ("25.0", True), ("25.14", False)])
def test_the_old_syntax_is_reported_where_it_is_ignored(version, is_read):
    assert lint_text(CLASSAD, options=Options(version, select=["CA059"])).failed != is_read


@pytest.mark.parametrize("listed, defined, line", [("Narow", "Narrow", 1), ("Narrow", "Narow", 2)])
def test_a_slip_is_one_finding_at_the_odd_spelling(listed, defined, line):
    text = (
        f"SUBMIT_REQUIREMENT_NAMES = {listed}\nSUBMIT_REQUIREMENT_{defined} = RequestCpus <= 16\n"
        'SUBMIT_REQUIREMENT_Narrow_REASON = "too wide"'
    )
    (finding,) = lint_text(text).findings
    assert (finding.rule, finding.place.line) == ("CA056", line)

"""The tool that seeds mistakes, on three sound configs."""

from pathlib import Path

import pytest

from matchmaker.lint import lint_paths
from scripts.seed_mistakes import KINDS, try_mistakes

SOUND = sorted(map(str, Path(__file__).with_name("sound").iterdir()))


@pytest.mark.parametrize("path", SOUND, ids=lambda path: Path(path).stem)
def test_the_sound_configs_are_clean(path):
    assert not lint_paths([path]).failed


def test_four_in_five_seeded_mistakes_are_caught():
    trials = [
        trial for path in SOUND for trial in try_mistakes([path], seed=0, each=4) if trial[2] != "harmless"
    ]
    assert {kind for kind, _, _ in trials} == {kind.__name__ for kind in KINDS}
    missed = [mistake.line for _, mistake, outcome in trials if outcome == "missed"]
    assert len(missed) <= 0.2 * len(trials), missed

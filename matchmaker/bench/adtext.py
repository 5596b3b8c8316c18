"""Use `read_text_ads` and `write_text_ads` from `matchmaker.bench`."""

from matchmaker.bench.text_ads import read_text_ads as read_ads
from matchmaker.bench.text_ads import write_text_ads as write_ads

__all__ = ["read_ads", "write_ads"]

"""A pool at one moment: reading it, writing it, capturing it from live daemons, and changing its policy."""

from matchmaker.snapshot.snapshot import Snapshot

__all__ = ["Snapshot"]

"""The whole queue, and the capacity that it leaves unused. Start with `whole_queue.py`."""

from matchmaker.explain.queue.summary import QueueExplanation
from matchmaker.explain.queue.whole_queue import why_queue

__all__ = ["QueueExplanation", "why_queue"]

"""The schedd's event log, which has the true order of starts and evictions."""

import re
from datetime import datetime
from typing import NamedTuple

_KINDS = {
    0: "submit",
    1: "start",
    4: "evict",
    5: "finish",
    9: "remove",
    10: "suspend",
    11: "resume",
    12: "hold",
}
_EVENT = re.compile(r"^(\d{3}) \((\d+)\.(\d+)\.\d+\) (\S+ ?[\d:.]*Z) (.*?)^\.\.\.$", re.MULTILINE | re.DOTALL)


class JobEvent(NamedTuple):
    time: float
    kind: str  # one of `_KINDS`
    job: str  # such as "2.0"
    slot: str | None  # of a start


def parse_events(text):
    events = []
    for code, cluster, proc, stamp, body in _EVENT.findall(text):
        if kind := _KINDS.get(int(code)):
            slot = re.search(r"SlotName: (\S+)", body)
            time = datetime.fromisoformat(stamp).timestamp()
            events.append(JobEvent(time, kind, f"{int(cluster)}.{int(proc)}", slot and slot[1]))
    return events

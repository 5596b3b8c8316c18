"""One socket that stands in for every startd. It never answers, so a matched job stays matched."""

from __future__ import annotations

import contextlib
import re
import socket
from collections import defaultdict, deque

from matchmaker.bench.text_ads import TextAd, lookup, number, string
from matchmaker.bench.peer import wire
from matchmaker.bench.peer.daemons import PeerError


class Startds:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.stack = stack
        self.listener = stack.enter_context(socket.create_server((wire.LOOPBACK, 0), backlog=4096))
        self.address = f"<{wire.LOOPBACK}:{self.listener.getsockname()[1]}>"
        self.claimed_slots: list[str] = []  # by the number in each claim id

    def private_ad(self, slot: TextAd) -> TextAd:
        """The ad that carries a slot's claim ids."""
        name = string(slot, "Name")
        ad = {"MyType": '"Machine"', "Name": lookup(slot, "Name"), "MyAddress": f'"{self.address}"'}
        ad["ClaimId"] = f'"{self._claim_id(name)}"'
        if lookup(slot, "ConsumptionCpus"):  # a startd offers one claim for each core
            cores = range(max(1, int(number(slot, "Cpus"))))
            ad["ClaimIdList"] = '"' + " ".join(self._claim_id(name) for _ in cores) + '"'
        if children := re.findall(r'"([^"]+)"', lookup(slot, "ChildName")):
            ad["NumDynamicSlots"] = str(len(children))
            ad["ChildClaimIds"] = "{" + ",".join(f'"{self._claim_id(child)}"' for child in children) + "}"
        return ad

    def _claim_id(self, slot: str) -> str:
        self.claimed_slots.append(slot)
        return f"{self.address}#1#{len(self.claimed_slots) - 1}#invented"

    def preempted_dslots(self, claims: int, seconds: float) -> dict[str, deque[list[str]]]:
        """Read that many requests for a claim. Each has the slot's claim id, then those of its victims."""
        victims: dict[str, deque[list[str]]] = defaultdict(deque)
        self.listener.settimeout(seconds)
        for _ in range(claims):
            try:
                request = wire.receive(self.stack.enter_context(self.listener.accept()[0]), seconds)
            except TimeoutError:
                raise PeerError(f"condor_schedd took more than {seconds:.0f} s to claim a slot") from None
            slot, *others = (self.claimed_slots[int(n)] for n in re.findall(rb"#1#(\d+)#invented", request))
            if dslots := [name for name in others if name != slot]:
                victims[slot].append(dslots)
        return victims

"""A stand-in for the startds of all the slots."""

from __future__ import annotations

import contextlib
import re
import socket
from collections import defaultdict, deque

from matchmaker.bench.peer import wire
from matchmaker.bench.peer.daemons import PeerError
from matchmaker.bench.text_ads import TextAd, attr_number, attr_string, attr_text


class FakeStartds:
    """One socket that is the address of every slot. It never answers, so a matched job stays matched.

    It also invents the slots' claim ids, and can tell from a request for a claim which slots that names.
    """

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack
        self._listener = stack.enter_context(socket.create_server((wire.LOOPBACK, 0), backlog=4096))
        self.address = f"<{wire.LOOPBACK}:{self._listener.getsockname()[1]}>"
        self._slot_of_claim: list[str] = []  # by the number in each claim id

    def private_ad(self, slot: TextAd) -> TextAd:
        """Return the ad that carries a slot's claim ids, and those of its dynamic slots."""
        name = attr_string(slot, "Name")
        ad = {"MyType": '"Machine"', "Name": attr_text(slot, "Name"), "MyAddress": f'"{self.address}"'}
        ad["ClaimId"] = f'"{self._new_claim_id(name)}"'
        if attr_text(slot, "ConsumptionCpus"):  # a startd offers one claim for each core
            cores = range(max(1, int(attr_number(slot, "Cpus"))))
            ad["ClaimIdList"] = '"' + " ".join(self._new_claim_id(name) for _ in cores) + '"'
        if children := re.findall(r'"([^"]+)"', attr_text(slot, "ChildName")):
            ad["NumDynamicSlots"] = str(len(children))
            ad["ChildClaimIds"] = "{" + ",".join(f'"{self._new_claim_id(child)}"' for child in children) + "}"
        return ad

    def _new_claim_id(self, slot: str) -> str:
        self._slot_of_claim.append(slot)
        return f"{self.address}#1#{len(self._slot_of_claim) - 1}#invented"

    def preempted_dslots(self, claims: int, timeout: float) -> dict[str, deque[list[str]]]:
        """Read that many requests for a claim, and return the dynamic slots that each would evict, by slot.

        A request has the claim id of its slot, and then those of its victims.
        """
        victims: dict[str, deque[list[str]]] = defaultdict(deque)
        self._listener.settimeout(timeout)
        for _ in range(claims):
            try:
                connection, _ = self._listener.accept()
                request = wire.receive(self._stack.enter_context(connection), timeout)
            except TimeoutError:
                raise PeerError(f"condor_schedd took more than {timeout:.0f} s to claim a slot") from None
            slot, *others = (self._slot_of_claim[int(n)] for n in re.findall(rb"#1#(\d+)#invented", request))
            if dslots := [name for name in others if name != slot]:
                victims[slot].append(dslots)
        return victims

"""Measuring a pool: growing it, timing its cycle, and running HTCondor's negotiator beside ours."""

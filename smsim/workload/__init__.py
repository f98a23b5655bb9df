"""Workloads: a static table of instructions, and each warp's path through it."""

from smsim.workload.store import BlockSource, Chunk, Fixed
from smsim.workload.workload import Kernel, Step, Workload

__all__ = ["BlockSource", "Chunk", "Fixed", "Kernel", "Step", "Workload"]

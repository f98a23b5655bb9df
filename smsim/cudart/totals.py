"""What a program's launches and copies add up to."""

from collections import Counter
from dataclasses import dataclass, field

from smsim.machine import Machine
from smsim.results.result import Result


@dataclass
class KernelTotals:
    title: str
    launches: int = 0
    cycles: int = 0
    seconds: float = 0.0
    flops: int = 0
    dram_bytes: int = 0
    stalls: Counter[str] = field(default_factory=Counter)

    def add(self, result: Result) -> None:
        self.launches += 1
        self.cycles += result.cycles
        self.seconds += result.seconds
        self.flops += sum(result.flops.values())
        self.dram_bytes += result.memory.dram_bytes
        self.stalls.update(result.stalls)


@dataclass
class Totals:
    machine: Machine
    is_timed: bool
    kernels: dict[str, KernelTotals] = field(default_factory=dict)
    """By their symbols, in the order of their first launches."""
    transferred_bytes: int = 0
    transfer_seconds: float = 0.0
    notes: dict[str, None] = field(default_factory=dict)

    @property
    def launches(self) -> int:
        return sum(kernel.launches for kernel in self.kernels.values())

    def note(self, *notes: str) -> None:
        self.notes |= dict.fromkeys(notes)

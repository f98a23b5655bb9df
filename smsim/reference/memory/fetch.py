"""The SM's caches of code, of constant operands and of loaded constants, and the GPC's behind.

Only real launches go through them. They start empty, but for the code that a launch sends ahead.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from smsim.isa.abi import INSTRUCTION_BYTES
from smsim.machine import Machine
from smsim.machine.schema import MAX_WAYS
from smsim.reference.memory import layout
from smsim.reference.memory.cache import ALL_SECTORS, Cache, Line
from smsim.reference.memory.l2 import L2
from smsim.reference.program import Op
from smsim.reference.resources import Server
from smsim.workload.addresses import CONSTANT_BANK_BYTES, LINE_BYTES


@dataclass(eq=False)
class CodeLine(Line):
    was_used: bool = False


class Fetch:
    def __init__(
        self, machine: Machine, code: Sequence[Op], l2: L2, kernel: int, launch: int
    ) -> None:
        """For the run's kernel number `kernel`, which is launched in cycle `launch`."""
        spec = machine.fetch
        self._machine, self._spec, self._l2 = machine, spec, l2
        self._kernel, self._launch = kernel, launch
        self._last_line = max(self.line_of(op) for op in code)
        self._code = Cache[CodeLine](spec.instruction_kb * 1024, MAX_WAYS)
        self._loaded, *self._operands = (
            Cache[Line](spec.constant_kb * 1024, MAX_WAYS, spec.constant_line_bytes)
            for _ in range(1 + machine.sm.partitions)
        )
        self._gpc = Cache[Line](spec.gpc_kb * 1024, MAX_WAYS)
        self._port, self._gpc_port = Server(), Server()
        preloaded = min(self._last_line, spec.preloaded_kb * 1024 // LINE_BYTES)
        for before in range(preloaded):
            filled = launch + spec.preload_cycles + int(before * spec.preload_line_cycles)
            self._gpc.use(Line(layout.code_line(kernel, before + 1), filled=filled))
        behind = int(min(preloaded, spec.lines_before_parameters) * spec.preload_line_cycles)
        self._parameters_there = launch + spec.parameter_cycles + behind

    @staticmethod
    def line_of(op: Op) -> int:
        """Lines of code count from one."""
        return op.address // LINE_BYTES + 1

    def target_cycles(self, op: Op) -> int:
        """A jump to `op` fetches a few instructions. Each that is in the next line adds a cycle."""
        in_line = (LINE_BYTES - op.address % LINE_BYTES) // INSTRUCTION_BYTES
        return max(self._machine.branch.fetch_ahead - in_line, 0)

    def code(self, number: int) -> int:
        """When a line of code is in the SM. Its first use has the next few fetched too."""
        line = self._code.find(number)
        if not (line and line.was_used):
            for ahead in range(
                number, min(number + self._spec.prefetch_lines, self._last_line) + 1
            ):
                self._request_code(ahead)
            line = self._code.find(number)
        if not line:  # a tiny cache has lost it again
            return int(self._port.free) + self._spec.gpc_latency
        line.was_used = True
        return self._code.use(line).filled

    def constant(self, partition: int, address: int, when: int) -> int:
        """When a constant operand is in the partition."""
        return self._constant(self._operands[partition], address, when)

    def load(self, op: Op, indexed: list[int], when: int) -> int:
        """When all that a load of constants needs is in the SM."""
        addresses = indexed or [op.constant or 0]
        return max(when, *(self._constant(self._loaded, each, when) for each in addresses))

    def _constant(self, cache: Cache[Line], address: int, when: int) -> int:
        """Bank 0, with the parameters, is sent to the GPC."""
        number = address // self._spec.constant_line_bytes
        if line := cache.find(number):
            return cache.use(line).filled
        if address < CONSTANT_BANK_BYTES:
            in_gpc = max(when, self._parameters_there)
        else:
            in_gpc = self._in_gpc(layout.constant_line(address // LINE_BYTES), when)
        filled = self._to_sm(in_gpc, self._spec.gpc_line_cycles)
        return cache.use(Line(number, filled=filled)).filled

    def _to_sm(self, ready: int, cycles: float) -> int:
        """The GPC's port keeps a backlog, as L2 does, from when the launch's code is there."""
        stretch = self._l2.stretch
        opens = max(stretch.start, self._launch + self._spec.preload_cycles)
        waited = self._gpc_port.book(opens, cycles) - opens
        return max(ready, max(opens, stretch.present) + waited) + self._spec.gpc_latency

    def _request_code(self, number: int) -> None:
        if not self._code.find(number):
            start = self._port.book(self._l2.stretch.present, self._spec.line_cycles)
            in_gpc = self._in_gpc(layout.code_line(self._kernel, number), start)
            self._code.use(CodeLine(number, filled=self._to_sm(in_gpc, self._spec.gpc_code_cycles)))

    def _in_gpc(self, number: int, when: int) -> int:
        line = self._gpc.find(number)
        if not line:
            line = Line(number, filled=self._l2.read(number, ALL_SECTORS, when))
        return max(when, self._gpc.use(line).filled)

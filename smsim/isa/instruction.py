"""One static instruction."""

from dataclasses import dataclass

from smsim.isa.control import Control
from smsim.isa.mma import Mma
from smsim.isa.opcodes import Action, Behaviour
from smsim.isa.operands import Operand
from smsim.isa.registers import access_bytes


@dataclass(frozen=True, slots=True)
class Instruction:
    text: str
    """As it was written, for listings."""
    opcode: str
    modifiers: tuple[str, ...]
    """In upper case."""
    guard: Operand | None
    operands: tuple[Operand, ...]
    results: int
    """How many of the leading operands are written."""
    widths: tuple[int, ...]
    """Registers per operand."""
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    """Register ids, as `smsim.isa.registers` numbers them."""
    behaviour: Behaviour | None
    """None for an unknown opcode, which only a machine file can give a timing class."""
    mma: Mma | None = None
    control: Control | None = None
    address: int | None = None
    """Byte offset in the kernel's code."""
    origin: str = ""
    """Where the input has it, for messages: `trace.smtrace:12`."""
    source: str = ""
    """The line that it was compiled from: `saxpy.cu:4`."""

    @property
    def mnemonic(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    @property
    def action(self) -> Action:
        return self.behaviour.action if self.behaviour else Action.COMPUTE

    @property
    def access_bytes(self) -> int:
        """Bytes per lane, if this is a memory instruction."""
        return access_bytes(self.opcode, self.modifiers)

    @property
    def literals(self) -> list[int]:
        """The whole-number operands, in order."""
        return [value for operand in self.operands if (value := operand.integer) is not None]

    def describe(self) -> str:
        """Where it is and what it says, for messages."""
        address = "" if self.address is None else f"/*{self.address:04x}*/ "
        return f"{self.origin}{': ' if self.origin else ''}{address}{self.text}"

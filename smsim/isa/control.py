"""The control bits with which the compiler schedules an instruction."""

from dataclasses import dataclass

COUNTERS = 6


@dataclass(frozen=True, slots=True)
class Control:
    """Bits 105 to 121 of an instruction (Huerta et al., MICRO 2025)."""

    stall: int
    """Cycles before the warp may issue again."""
    yields: bool
    write_counter: int | None
    """The counter that is released when the result is written."""
    read_counter: int | None
    """The counter that is released once the sources have been read."""
    wait_mask: int
    """The counters that must be zero before issue."""

    @classmethod
    def decode(cls, upper_word: int) -> "Control":
        """From the second of an instruction's two 64-bit encoding words."""
        bits = upper_word >> 41
        write, read = bits >> 5 & 7, bits >> 8 & 7
        return cls(
            stall=bits & 15,
            yields=not bits >> 4 & 1,
            write_counter=write if write < COUNTERS else None,
            read_counter=read if read < COUNTERS else None,
            wait_mask=bits >> 11 & 63,
        )

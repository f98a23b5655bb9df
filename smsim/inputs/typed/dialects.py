"""The instruction sets in which a trace can be written. Its `.target` or its mnemonics pick one."""

import re
from collections.abc import Callable
from typing import NamedTuple

from smsim.errors import InputError
from smsim.isa import Instruction, parse_instruction
from smsim.isa.cdna import MNEMONIC, parse_cdna


class Dialect(NamedTuple):
    targets: str
    """A pattern for the targets that speak it."""
    example: str
    """One of them, for messages."""
    warp_size: int
    parse: Callable[[str], Instruction]
    """The rest of a trace depends only on the `Action` that this gives an instruction."""


SASS = Dialect(r"sm_\d{2,3}[af]?", "sm_90a", 32, parse_instruction)
CDNA = Dialect(r"gfx9[0-9a]{2}|cdna", "gfx942", 64, parse_cdna)
DIALECTS = (SASS, CDNA)
_CDNA_LINE = re.compile(rf"^[^\S\n]*{MNEMONIC.pattern}(?![\w:])", re.IGNORECASE | re.MULTILINE)


def is_cdna(text: str) -> bool:
    """Whether a line starts with one of AMD's mnemonics, which look like no SASS opcode."""
    return bool(_CDNA_LINE.search(text))


def dialect_of(target: str) -> Dialect:
    for dialect in DIALECTS:
        if re.fullmatch(dialect.targets, target):
            return dialect
    examples = " or ".join(dialect.example for dialect in DIALECTS)
    raise InputError(f"unknown target '{target[:40]}': write one such as {examples}")

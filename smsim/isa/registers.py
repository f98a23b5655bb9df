"""Which registers an instruction reads and writes, wide operands included."""

import re

from smsim.isa.mma import Mma
from smsim.isa.operands import PT, RZ, Kind, Operand

UNIFORM_BASE = 256
PREDICATE_BASE = 512
UNIFORM_PREDICATE_BASE = 520
REGISTER_IDS = 1024
"""Registers of all files share one numbering: R0 is 0, UR0 is `UNIFORM_BASE`, and so on."""

_FILES = {
    Kind.REGISTER: (0, RZ),
    Kind.UNIFORM: (UNIFORM_BASE, RZ),
    Kind.PREDICATE: (PREDICATE_BASE, PT),
    Kind.UNIFORM_PREDICATE: (UNIFORM_PREDICATE_BASE, PT),
}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NO_RESULT = _names(
    "BRANCH BRA BRX BRXU JMP JMX JMXU CALL RET EXIT BREAK BSYNC BSSY WARPSYNC NANOSLEEP BAR R2B"
    " YIELD KILL BPT NOP DEPBAR SETLMEMBASE SETCTAID UCGABAR_ARV UCGABAR_WAIT UVIRTCOUNT"
    " ST STG STS STL STSM STAS RED REDG REDAS SUST SURED LDGSTS USTGR UREDGR UMEMSETS"
)
_PREDICATE_RESULTS = _names(
    "ISETP UISETP FSETP UFSETP DSETP HSETP2 PSETP UPSETP PLOP3 UPLOP3 CSETP VSETP FCHK USETMAXREG"
)
_TWO_RESULTS = _names("TEX TLD TLD4 TXD TEXS TLDS TLD4S")
_FP64 = _names("DFMA DADD DMUL DMNMX DSETP")
_CONVERSIONS = _names("F2F F2I I2F FRND UF2F UF2I UI2F")
_PAIRS = _names("FFMA2 FADD2 FMUL2 LEPC ULEPC RET BRX BRXU JMX JMXU CALL GETLMEMBASE")
_SIZED = _names(
    "LD LDG LDS LDL LDC ULDC LDCU ST STG STS STL STAS ATOM ATOMG ATOMS RED REDG REDAS LDSM STSM"
    " LDGSTS LDGMC SULD SUST"
)
_TENSOR_COPIES = {"UTMALDG": 2, "UTMAPF": 2, "UTMASTG": 1, "UTMAREDG": 1}
"""The uniform registers that come before the coordinates."""
_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "128": 16, "256": 32, "F32X2": 8, "F32X4": 16}
_BYTES |= dict.fromkeys(("64", "U64", "S64", "F64", "F16X4", "BF16X4"), 8)


def access_bytes(opcode: str, modifiers: tuple[str, ...]) -> int:
    """Bytes that a memory instruction moves for each lane."""
    if opcode in ("LDSM", "STSM"):
        return 4 * next((int(word) for word in modifiers if word in ("2", "4")), 1)
    return next((_BYTES[word] for word in modifiers if word in _BYTES), 4)


def count_results(opcode: str, modifiers: tuple[str, ...], operands: tuple[Operand, ...]) -> int:
    """How many of the leading operands are written."""
    if opcode in _NO_RESULT or not operands:
        return 0
    if opcode == "B2R" and "RESULT" in modifiers:
        return len(operands)
    if opcode in ("VOTE", "VOTEU"):
        return max(1, len(operands) - 1)
    if operands[0].kind is Kind.ALL_PREDICATES:
        return 1
    count = _predicates_from(operands, 0)
    if opcode in _PREDICATE_RESULTS or count == len(operands) or not operands[count].is_register:
        return count
    if opcode in _TWO_RESULTS or ("256" in modifiers and len(operands) > 2):
        return min(len(operands), count + 2)
    return count + 1 + (0 if count else _predicates_from(operands[:-1], 1))


def _predicates_from(operands: tuple[Operand, ...], start: int) -> int:
    pair = [operand.is_predicate and not operand.inverted for operand in operands[start:][:2]]
    return [*pair, False].index(False)


def operand_widths(
    opcode: str, modifiers: tuple[str, ...], operands: tuple[Operand, ...], mma: Mma | None
) -> tuple[int, ...]:
    """The number of consecutive registers that each operand stands for."""
    values = [i for i, operand in enumerate(operands) if _is_value(operand)]
    pattern = _width_pattern(opcode, modifiers, mma, len(values))
    widths = [1] * len(operands)
    for position, i in enumerate(values):
        widths[i] = pattern[min(position, len(pattern) - 1)]
    for i, operand in enumerate(operands):
        global_pointer = operand.kind is Kind.MEMORY and "E" in modifiers and opcode != "LDGSTS"
        if "64" in operand.suffixes or (global_pointer and "U32" not in operand.suffixes):
            widths[i] = 2
        elif "F32" in operand.suffixes:  # one value for both halves of a pair
            widths[i] = 1
    return tuple(widths)


def _is_value(operand: Operand) -> bool:
    is_literal = operand.kind in (Kind.INTEGER, Kind.DECIMAL)
    return operand.is_register or is_literal or operand.kind is Kind.CONSTANT


def _width_pattern(
    opcode: str, modifiers: tuple[str, ...], mma: Mma | None, values: int
) -> tuple[int, ...]:
    """Widths of the operands that carry values, in order. The last one repeats."""
    if mma is not None and opcode != "TENSOR" and not opcode.startswith("UTC"):
        return _fragment_widths(opcode, mma, values)
    if opcode in _SIZED:
        halves = 2 if "256" in modifiers and values > 1 else 1
        return (max(1, access_bytes(opcode, modifiers) // 4 // halves),)
    if opcode in _CONVERSIONS:
        return _conversion_widths(opcode.removeprefix("U"), modifiers)
    if opcode in ("LDTM", "STTM"):
        return (_tensor_memory_width(modifiers),)
    if "WIDE" in modifiers:
        return (2, 1, 1, 2)
    if opcode in ("IMAD", "UIMAD") and "HI" in modifiers:
        return (1, 1, 1, 2)
    if opcode in ("CS2R", "CS2UR"):
        return (1 if "32" in modifiers else 2,)
    if opcode in ("MATCH", "DSET"):
        return (1, 2 if opcode == "DSET" or "U64" in modifiers else 1)
    is_wide = "64" in modifiers or (opcode not in ("SHF", "USHF") and {"U64", "S64"} & {*modifiers})
    return (2 if opcode in _FP64 or opcode in _PAIRS or is_wide else 1,)


def _fragment_widths(opcode: str, mma: Mma, values: int) -> tuple[int, ...]:
    if opcode.endswith("GMMA"):
        sums = mma.accumulator_bytes // 512
        return (sums, 4, sums, 1) if values > 2 else (sums,)
    sums, a, b = (max(1, n // 128) for n in (mma.accumulator_bytes, mma.a_bytes, mma.b_bytes))
    return (2, 2, 2, 2) if (mma.k, mma.format) == (4, "fp16") else (sums, a, b, sums, 1)


def _conversion_widths(opcode: str, modifiers: tuple[str, ...]) -> tuple[int, int]:
    floats = [2 if word == "F64" else 1 for word in modifiers if re.fullmatch(r"B?F\d+", word)]
    floats = floats or [1]
    integer = 2 if {"S64", "U64"} & {*modifiers} else 1
    by_opcode = {"F2I": (integer, floats[0]), "I2F": (floats[0], integer)}
    return by_opcode.get(opcode, (floats[0], floats[-1]))


def _tensor_memory_width(modifiers: tuple[str, ...]) -> int:
    repeats = next((int(word[1:]) for word in modifiers if re.fullmatch(r"X\d{1,3}", word)), 1)
    return repeats * (4 if "16DP256BIT" in modifiers else 2 if "16DP128BIT" in modifiers else 1)


def registers_of(
    opcode: str, modifiers: tuple[str, ...], operands: tuple[Operand, ...], widths: tuple[int, ...]
) -> list[list[int]]:
    """The registers that each operand of an instruction names."""
    ids = []
    for position, (operand, width) in enumerate(zip(operands, widths, strict=True)):
        named = register_ids(operand, width, _uniform_width(opcode, modifiers, operands, position))
        mask = operands[-1].integer
        if operand.kind is Kind.ALL_PREDICATES and mask is not None:
            named = [register for bit, register in enumerate(named) if mask >> bit & 1]
        ids.append(named)
    return ids


def _uniform_width(
    opcode: str, modifiers: tuple[str, ...], operands: tuple[Operand, ...], position: int
) -> int:
    """The uniform registers that one pair of brackets stands for."""
    operand = operands[position]
    if operand.name == "GDESC":
        is_a_elsewhere = opcode.startswith("UTC") or (position > 1 and opcode.endswith("GMMA"))
        return 2 if is_a_elsewhere else 4
    if opcode in _TENSOR_COPIES and position == 0:
        sides = next((int(word[0]) for word in modifiers if re.fullmatch("[1-5]D", word)), 1)
        return _TENSOR_COPIES[opcode] + sides
    if opcode.startswith("UBLK") and position == 1 and modifiers[:1] == ("G",):
        return 1  # a source in shared memory has no mbarrier beside it
    is_pointer = "E" in modifiers and (opcode != "LDGSTS" or position > 0)
    return 2 if is_pointer or opcode.startswith(("UTMA", "UBLK")) else 1


def register_ids(operand: Operand, width: int, uniform_width: int = 1) -> list[int]:
    """The registers that one operand names. Zero registers are left out."""
    if operand.kind is Kind.ALL_PREDICATES:
        first = UNIFORM_PREDICATE_BASE if operand.name == "UPR" else PREDICATE_BASE
        return list(range(first, first + PT))
    if operand.kind in _FILES:
        return _span(*_FILES[operand.kind], operand.number, width if operand.is_register else 1)
    return [
        *_span(0, RZ, operand.base, width if operand.kind is Kind.MEMORY else 1),
        *_span(UNIFORM_BASE, RZ, operand.uniform_base, uniform_width),
        *_span(UNIFORM_BASE, RZ, operand.descriptor, 2),
    ]


def _span(first_id: int, zero: int, number: int, width: int) -> list[int]:
    return [first_id + n for n in range(number, min(number + width, zero))]

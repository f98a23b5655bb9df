"""How many floating-point operations an instruction does in each lane. A multiply-add is two."""

import re

_SASS = re.compile(r"([FDH])(FMA|ADD|MUL)(2?)(?:_?32I)?")
_CDNA = re.compile(r"V_(PK_)?(FMA[CAM]?K?|MA[CD]|ADD|SUB|SUBREV|MUL)_F(16|32|64)")
_FORMATS = {"F": "fp32", "D": "fp64", "H": "fp16"}


def operations_of(opcode: str) -> tuple[str, int] | None:
    """The format and the count, or None if it is no sum or product. Matrix products are apart."""
    if opcode in ("FP32", "FP64"):
        return opcode.lower(), 2
    if match := _SASS.fullmatch(opcode):
        return _FORMATS[match[1]], (2 if match[2] == "FMA" else 1) * (2 if match[3] else 1)
    if match := _CDNA.fullmatch(opcode):
        return f"fp{match[3]}", (2 if "MA" in match[2] else 1) * (2 if match[1] else 1)
    return None

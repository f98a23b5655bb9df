"""Nsight Compute's source page, from `ncu --page source --csv` or exported from its window."""

import csv
import io
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import PureWindowsPath

from smsim.errors import InputError
from smsim.inputs.disassembly import Function, Line, without_padding
from smsim.isa.abi import INSTRUCTION_BYTES

_HEADER = re.compile(
    r'^(?:[^\n]{0,40}?[,;\t])?"?Address"?([,;\t])"?Source"?(?:\1|$)', re.MULTILINE | re.IGNORECASE
)
_ADDRESS = re.compile(r"(?:0x)?[0-9a-f]{1,16}", re.IGNORECASE)
_TARGET = re.compile(r"0x[0-9a-f]+$", re.IGNORECASE)


def recognises(text: str) -> bool:
    return bool(_HEADER.search(text))


def scan(text: str) -> list[Function]:
    """A kernel that was profiled several times counts once."""
    header = _HEADER.search(text)
    rows = csv.reader(io.StringIO(text), delimiter=header[1] if header else ",")
    kernels: dict[str, dict[int, Line]] = {}
    name, file, source, column = "", "", "", None
    try:
        for row in rows:
            cells = [" ".join(cell.split()) for cell in (*row, "", "")]
            titles = [cell.lower() for cell in cells]
            if titles[0] in ("kernel name", "function name"):
                name = cells[1]
            elif titles[0] in ("file path", "file name"):
                file = PureWindowsPath(cells[1]).name
            elif ("address", "source") in pairwise(titles):
                column = titles.index("address")
            elif column is not None and column < len(row):
                if _ADDRESS.fullmatch(address := cells[column].replace(" ", "")):
                    line = Line(rows.line_num, int(address, 16), cells[column + 1], source)
                    kernels.setdefault(name, {}).setdefault(line.address, line)
                elif file and cells[0].isdigit():  # a line of CUDA, above the code made from it
                    source = f"{file}:{cells[0]}"
    except csv.Error as error:
        raise InputError(f"line {rows.line_num}: {error}") from None
    return [_function(name, lines) for name, lines in kernels.items()]


def _function(name: str, lines: dict[int, Line]) -> Function:
    """With addresses counted from the first, in branches too."""
    addresses = sorted(lines)
    for before, address in pairwise(addresses):
        if address - before > INSTRUCTION_BYTES:
            raise InputError(
                f"the page leaves out the code after {before:#x}; use --print-source sass"
            )

    def relative(target: re.Match[str]) -> str:
        address = int(target[0], 16)
        return hex(address - addresses[0]) if address in lines else target[0]

    function = Function(name, None)
    for line in map(lines.__getitem__, addresses):
        text = line.text.rstrip("; ")
        text = _TARGET.sub(relative, text) if re.search(r"\b(BRA|BSSY|CALL)\b", text) else text
        function.lines.append(replace(line, address=line.address - addresses[0], text=text))
    return without_padding(function)

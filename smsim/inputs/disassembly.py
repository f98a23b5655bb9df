"""The text that `nvdisasm` and `cuobjdump -sass` print, as functions and their lines."""

import re
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath

from smsim.errors import InputError
from smsim.isa import Control, Instruction, parse_instruction

INSTRUCTION_BYTES = 16

_ADDRESSED = re.compile(r"/\* ?([0-9a-f]{4,16}) ?\*/", re.IGNORECASE)
_WORD = re.compile(r"/\* ?0x([0-9a-f]{16}) ?\*/", re.IGNORECASE)
_LABEL = re.compile(r"([\w.$]+):")
_FUNCTION = re.compile(r'function ?: ?(\S.*)|\.section "?\.text\.([^,"]+)|\.text\.(\S+):', re.I)
_SOURCE = re.compile(r'//## File "(.*?)", line (\d+)', re.IGNORECASE)
_TARGET = re.compile(r"(?:code for|arch ?=|\.target) (sm_\d+[af]?)|\.headerflags.*?_SM(\d+)", re.I)


@dataclass(slots=True)
class Line:
    number: int
    address: int
    text: str
    source: str
    words: list[int]

    def instruction(self, origin: str) -> Instruction:
        """With its address, its source line and, if both encoding words are there, control bits."""
        try:
            parsed = parse_instruction(self.text)
        except InputError as error:
            raise InputError(f"{origin}: /*{self.address:04x}*/ {error}") from None
        control = Control.decode(self.words[1]) if len(self.words) == 2 else None
        return replace(
            parsed, address=self.address, control=control, origin=origin, source=self.source
        )


@dataclass
class Function:
    name: str
    target: str | None
    lines: list[Line] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    """The address of each label."""


def scan(text: str) -> list[Function]:
    """Split a disassembly into functions. Whatever is not code, a label or a heading is skipped."""
    functions, labels, source = [Function("", None)], [], ""
    for number, raw in enumerate(text.split("\n"), 1):
        line, function = " ".join(raw.split()), functions[-1]
        if address := _ADDRESSED.match(line):
            words = [int(word, 16) for word in _WORD.findall(line)]
            code = line[address.end() :].partition("/*")[0].partition(";")[0].strip()
            function.lines.append(Line(number, int(address[1], 16), code, source, words))
            function.labels |= dict.fromkeys(labels, function.lines[-1].address)
            labels = []
        elif (word := _WORD.match(line)) and function.lines:
            function.lines[-1].words.append(int(word[1], 16))
        elif heading := _FUNCTION.match(line):
            if function.name != heading[heading.lastindex or 0] or function.lines:
                functions.append(Function(heading[heading.lastindex or 0], function.target))
                source = ""
        elif label := _LABEL.match(line):
            labels.append(label[1])
        elif place := _SOURCE.match(line):
            source = f"{PureWindowsPath(place[1]).name}:{place[2]}"
        elif target := _TARGET.match(line):
            functions.append(Function("" if function.lines else function.name, _target(target)))
    return [_without_padding(function) for function in functions if function.lines]


def _target(match: re.Match[str]) -> str:
    return match[1].lower() if match[1] else f"sm_{match[2]}"


def _without_padding(function: Function) -> Function:
    """Drop the NOPs that follow the branch to itself with which all code ends."""
    end = len(function.lines)
    while end > 1 and function.lines[end - 1].text.upper() == "NOP":
        end -= 1
    if function.lines[end - 1].text.upper().startswith("BRA"):
        del function.lines[end:]
    return function

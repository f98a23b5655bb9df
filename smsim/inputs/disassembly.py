"""SASS as `nvdisasm`, `cuobjdump`, Triton and CuAssembler print it, as functions and lines."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath

from smsim.errors import located
from smsim.isa import Control, Instruction, parse_instruction
from smsim.isa.abi import INSTRUCTION_BYTES
from smsim.isa.control import WRITTEN_CONTROL
from smsim.isa.opcodes import behaviour_of

_ADDRESSED = re.compile(r"/\* ?([0-9a-f]{4,16}) ?\*/", re.IGNORECASE)
_WORD = re.compile(r"/\* ?0x([0-9a-f]{16}) ?\*/", re.IGNORECASE)
_AFTER_CODE = re.compile(r"/\*|//|[;#]")
_LABEL = re.compile(r"([\w.$]+):(?: ?(?://|#)|$)")
_FUNCTION = re.compile(r'function ?: ?(\S.*)|\.section "?\.text\.([^,"]+)|\.text\.(\S+):', re.I)
_SOURCE = re.compile(r'//## File "([^"]*)", line (\d+)', re.IGNORECASE)
_TARGET = re.compile(
    r"(?:code for|arch ?=|\.target) (sm_\d{2,3}[af]?)\b|(?:// )?\.headerflags.*?_SM(\d{2,3})\b",
    re.I,
)
_REMARK = re.compile(r"$|//|#|/\*|\.|[\w.]+ (warning|info) ?:", re.IGNORECASE)
_MNEMONIC = re.compile(r"(?:@\S+ )?([\w.]{1,200})")
_CODE_LINE = re.compile(rf"^[ \t]*+(/\* ?[0-9a-f]{{4,16}} ?\*/|{WRITTEN_CONTROL})", re.I | re.M)
_TYPED_BLOCK = re.compile(r"^[ \t]*+\.(warps|blocks|repeat|role|end)\b", re.I | re.MULTILINE)


@dataclass(slots=True)
class Line:
    number: int
    address: int
    text: str
    source: str
    words: list[int] = field(default_factory=list)
    control: Control | None = None
    """Where the line spells them out, in place of encoding words."""

    def instruction(
        self, origin: str, parse: Callable[[str], Instruction] = parse_instruction
    ) -> Instruction:
        """With its address, its source line and any control bits."""
        with located(origin):
            parsed = parse(self.text)
        control = Control.decode(self.words[1]) if len(self.words) == 2 else self.control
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
    others: list[tuple[int, str]] = field(default_factory=list)
    """The number and text of each line that is no part of a disassembly."""

    @property
    def strays(self) -> list[tuple[int, str]]:
        """Those of `others` that may be meant as code, unlike a prompt above or below it."""
        inside = range(self.lines[0].number, self.lines[-1].number)
        return [(at, text) for at, text in self.others if at in inside or _has_opcode(text)]


def _has_opcode(text: str) -> bool:
    mnemonic = _MNEMONIC.match(text)
    return bool(mnemonic and behaviour_of(mnemonic[1].upper()))


def recognises(text: str) -> bool:
    """A typed trace may hold pasted lines too, but beside directives or lines of its own."""
    if not _CODE_LINE.search(text) or _TYPED_BLOCK.search(text):
        return False
    return any(
        function.name or function.target or not any(_has_opcode(t) for _, t in function.others)
        for function in scan(text)
    )


def scan(text: str) -> list[Function]:
    """Split a disassembly into the functions that have code."""
    functions, labels, source = [Function("", None)], list[str](), ""
    for number, raw in enumerate(text.split("\n"), 1):
        line, function = " ".join(raw.split()), functions[-1]
        control, line = (None, line) if line.startswith("/") else Control.split(line)
        if (address := _ADDRESSED.match(line)) or control:
            code = _code(line[address.end() if address else 0 :])
            if not code.startswith("."):  # the data of another section
                words = [int(word, 16) for word in _WORD.findall(line)]
                at = int(address[1], 16) if address else 0
                if control and function.lines and at <= function.lines[-1].address:
                    at = function.lines[-1].address + INSTRUCTION_BYTES  # left out, or edited
                function.lines.append(Line(number, at, code, source, words, control))
                function.labels |= dict.fromkeys(labels, at)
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
            functions.append(_retargeted(function, (target[1] or f"sm_{target[2]}").lower()))
        elif not _REMARK.match(line):
            function.others.append((number, line))
    return [without_padding(function) for function in functions if function.lines]


def _code(text: str) -> str:
    """Without comments, or the braces with which Maxwell and Pascal pair two instructions."""
    code = _AFTER_CODE.split(text, maxsplit=1)[0].lstrip("{ ")
    return code.rstrip(" " if "{" in code else "} ")


def _retargeted(function: Function, target: str) -> Function:
    """Header flags repeat the target without its suffix, after the function's name."""
    kept = function.target if function.name and not function.lines else None
    return Function("" if function.lines else function.name, kept or target)


def without_padding(function: Function) -> Function:
    """Drop the NOPs that follow the branch to itself with which all code ends."""
    end = len(function.lines)
    while end > 1 and function.lines[end - 1].text.upper() == "NOP":
        end -= 1
    if function.lines[end - 1].text.upper().startswith("BRA"):
        del function.lines[end:]
    return function

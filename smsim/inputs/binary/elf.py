"""The container of a cubin: its sections, symbols, relocations and attributes."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from smsim.errors import InputError, missing_extra

ELF_MAGIC = b"\x7fELF"
MAX_SECTIONS = 1 << 17

_CUDA_MACHINE = 190
_DAMAGE = (struct.error, ValueError, OverflowError, TypeError, LookupError)
_SYMBOL_TYPE, _FUNCTION = 0xF, 2
_ENTRY_FLAG = 0x10
_SYMBOL = struct.Struct("<IBBHQQ")
_SIZED_ATTRIBUTE = 4
_ACCELERATED_TARGET = 9


class Attribute(IntEnum):
    """Tags in `.nv.info` sections, as `cuobjdump -elf` shows them."""

    MAX_THREADS = 0x05
    PARAMETER_BANK = 0x0A
    REQUIRED_THREADS = 0x10
    FRAME_SIZE = 0x11
    STACK_SIZE = 0x12
    PARAMETER = 0x17
    REGISTERS = 0x2F
    CLUSTER_SIZE = 0x3D
    LARGE_PARAMETER = 0x45


class Section(NamedTuple):
    name: str
    size: int
    info: int
    data: memoryview
    """Empty where the section only reserves space."""


class ElfSymbol(NamedTuple):
    name: str
    section: int
    value: int
    size: int
    is_kernel: bool


class Relocation(NamedTuple):
    offset: int
    symbol: int
    addend: int


def is_cubin(head: bytes) -> bool:
    return head.startswith(ELF_MAGIC) and int.from_bytes(head[18:20], "little") == _CUDA_MACHINE


@dataclass(frozen=True, eq=False)
class Cubin:
    data: bytes
    target: str
    sections: tuple[Section, ...]
    symbols: tuple[ElfSymbol, ...]

    @property
    def kernels(self) -> dict[str, int]:
        """The symbol number of each kernel that has code here."""
        return {s.name: i for i, s in enumerate(self.symbols) if s.is_kernel and s.section}

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def attributes(self, name: str, tag: int) -> list[bytes]:
        """The values of one tag in an `.nv.info` section."""
        section = self.section(name)
        return [value for key, value in _records(section.data) if key == tag] if section else []

    def relocations(self, section: Section) -> Iterator[Relocation]:
        """The places in a section that hold a symbol's address."""
        for prefix, layout in ((".rel", "<QII"), (".rela", "<QIIq")):
            table = self.section(prefix + section.name)
            for offset, _, symbol, *addend in struct.iter_unpack(
                layout, table.data if table else b""
            ):
                in_place = int.from_bytes(section.data[offset : offset + 8], "little", signed=True)
                yield Relocation(offset, symbol, addend[0] if addend else in_place)


def parse_cubin(data: bytes) -> Cubin:
    try:
        from elftools.common.exceptions import ELFError
        from elftools.construct import ConstructError
        from elftools.elf.elffile import ELFFile
    except ImportError:
        raise missing_extra("reading a cubin", "sass") from None
    try:
        elf = ELFFile(io.BytesIO(data))
        if elf.elfclass != 64:
            raise InputError("32-bit cubins are not supported")
        sections = _sections(elf, memoryview(data))
        return Cubin(data, _target(elf, sections), sections, _symbols(sections))
    except InputError:
        raise
    except (ELFError, ConstructError, *_DAMAGE):
        raise InputError("the cubin is damaged or cut off") from None


def _sections(elf: Any, data: memoryview) -> tuple[Section, ...]:
    count, start = elf.num_sections(), elf["e_shoff"]
    if count > MAX_SECTIONS:
        raise InputError(f"the cubin has {count:,} sections; the limit is {MAX_SECTIONS:,}")
    headers = [elf.structs.Elf_Shdr.parse(bytes(data[start + 64 * i :][:64])) for i in range(count)]
    contents = [
        data[h.sh_offset :][: 0 if h.sh_type == "SHT_NOBITS" else h.sh_size] for h in headers
    ]
    names = bytes(contents[elf.get_shstrndx()])
    return tuple(
        Section(_string(names, header.sh_name), header.sh_size, header.sh_info, content)
        for header, content in zip(headers, contents, strict=True)
    )


def _symbols(sections: tuple[Section, ...]) -> tuple[ElfSymbol, ...]:
    by_name = {section.name: section.data for section in sections}
    names = bytes(by_name[".strtab"])
    return tuple(
        ElfSymbol(_string(names, name), section, value, size, _is_kernel(info, other))
        for name, info, other, section, value, size in _SYMBOL.iter_unpack(by_name[".symtab"])
    )


def _is_kernel(info: int, other: int) -> bool:
    return (info & _SYMBOL_TYPE) == _FUNCTION and bool(other & _ENTRY_FLAG)


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start)].decode(errors="replace")


def _target(elf: Any, sections: tuple[Section, ...]) -> str:
    flags = elf["e_flags"]
    if elf["e_ident"]["EI_ABIVERSION"] < 8:
        return f"sm_{flags & 0xFF}{'a' if flags & 0x800 else ''}"
    compatibility = [dict(_records(s.data)) for s in sections if s.name == ".nv.compat"]
    accelerated = flags & 8 or any(any(c.get(_ACCELERATED_TARGET, b"")) for c in compatibility)
    return f"sm_{(flags >> 8) & 0xFF}{'a' if accelerated else ''}"


def _records(data: memoryview) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        form, tag, length = struct.unpack_from("<BBH", data, at)
        start, at = (at + 4, at + 4 + length) if form == _SIZED_ATTRIBUTE else (at + 2, at + 4)
        yield tag, bytes(data[start:at])

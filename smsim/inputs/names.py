"""Kernel and target names, as binaries spell them and as people do."""

import re
import shutil
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from smsim.errors import InputError, suggest

DEFAULT_TARGET = "sm_90a"

_MOST_LISTED = 40
_DEMANGLE_SECONDS = 20
_LENGTH = re.compile(r"L?([1-9][0-9]{0,3})")


def choose_kernel(names: list[str], wanted: str | None) -> str:
    """The one of `names` that is `wanted`: mangled, demangled, or as much of it as is unique."""
    if not names:
        raise InputError("there is no kernel in it (a template needs an instantiation)")
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    signatures = dict(zip(names, demangle(tuple(names)), strict=True))
    if wanted is None:
        raise InputError(f"choose one of its kernels with --kernel: {_listed(signatures.values())}")
    spellings = {name: [name, *_spellings(signature)] for name, signature in signatures.items()}
    for fold in (_squeezed, lambda text: _squeezed(text).lower()):
        matches = [name for name in names if fold(wanted) in map(fold, spellings[name])]
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = _listed([signatures[name] for name in matches])
            raise InputError(f"'{wanted}' could be any of these kernels: {choices}")
    hint = suggest(wanted, [known[-1] for known in spellings.values()])
    listing = f"; there are: {_listed(signatures.values())}"
    raise InputError(f"there is no kernel '{wanted}'{hint or listing}")


def _listed(signatures: Collection[str]) -> str:
    """Each by its short name, unless overloads share that."""
    short = [_split(signature)[0] for signature in signatures]
    shown = sorted(short if len(set(short)) == len(short) else signatures)
    more = len(shown) - _MOST_LISTED
    return "; ".join(shown[:_MOST_LISTED]) + (f"; and {more:,} more" if more > 0 else "")


def _squeezed(text: str) -> str:
    return "".join(text.removeprefix("void ").split())


def _spellings(signature: str) -> Iterator[str]:
    """From `void a::b<1>(int)` down to `b`."""
    name = _split(signature)[0]
    plain, bracket, template = name.partition("<")
    bare = plain.rpartition("::")[2]
    yield from (signature, name, bare + bracket + template, plain, bare)


def _split(signature: str) -> tuple[str, list[str]]:
    """The name and the parameter types."""
    signature = signature.removeprefix("void ")
    depth, cuts = 0, [len(signature) - 1]
    for at in reversed(range(len(signature) if signature.endswith(")") else 0)):
        depth += (signature[at] in ")>") - (signature[at] in "(<")
        if depth == 0 or (depth == 1 and signature[at] == ","):
            cuts.insert(0, at)
        if depth == 0:
            return signature[:at], [signature[a + 1 : b].strip() for a, b in pairwise(cuts)]
    return signature, []


def parameter_types(name: str, count: int) -> list[str]:
    """The C++ type of each of a kernel's `count` parameters, or "" where the name does not say."""
    types = _split(demangle((name,))[0])[1]
    return types if len(types) == count else [""] * count


@lru_cache(maxsize=256)
def demangle(names: tuple[str, ...]) -> list[str]:
    """Whole signatures where a demangler is installed, and otherwise just the names."""
    mangled = [name for name in names if re.fullmatch(r"_Z[\w.$]+", name, re.ASCII)]
    signatures = {name: _qualified_name(name) for name in mangled}
    tool = mangled and (shutil.which("c++filt") or shutil.which("llvm-cxxfilt"))
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        if tool:
            text = "\n".join(mangled) + "\n"
            done = subprocess.run(
                [tool], input=text, capture_output=True, text=True, timeout=_DEMANGLE_SECONDS
            )
            signatures = dict(zip(mangled, done.stdout.splitlines(), strict=True))
    return [signatures.get(name, name) for name in names]


def _qualified_name(mangled: str) -> str:
    """`a::b` from `_ZN1a1bEi`."""
    is_nested = mangled.startswith("_ZN")
    parts, at = list[str](), 2 + is_nested
    while (is_nested or not parts) and (length := _LENGTH.match(mangled, at)):
        at = length.end() + int(length[1])
        parts.append(mangled[length.end() : at])
    return "::".join(parts) or mangled


def target_name(text: str) -> str:
    """`sm_90a`, from that or `SM90a` or `90a`."""
    match = re.fullmatch(r"(?:sm|compute)?_?([1-9][0-9]{1,2}[af]?)", str(text).strip().lower())
    if match is None:
        raise InputError(f"unknown target '{text}'; write it as in sm_80 or sm_90a")
    return f"sm_{match[1]}"


def architecture(target: str) -> int:
    """90 for `sm_90a`."""
    return int(target[3:].rstrip("af"))


def choose_target(targets: Collection[str], wanted: str | None) -> str:
    """The target that is `wanted`; by default Hopper, or else the newest."""
    goal = target_name(wanted or DEFAULT_TARGET)
    ranked = sorted(targets, key=lambda target: (target == goal, architecture(target), target))
    alike = [target for target in ranked if architecture(target) == architecture(goal)]
    if wanted and not alike:
        raise InputError(f"it has no code for {goal}, only for {', '.join(ranked)}")
    return (alike or ranked)[-1]

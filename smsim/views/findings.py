"""Findings as text and as JSON."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from textwrap import wrap
from typing import Any

from smsim.isa import Instruction
from smsim.results.explanation import Explanation, Finding
from smsim.results.result import Result
from smsim.views.details import place_of
from smsim.views.words import abridged, dialect, shorten

WIDTH = 100
NO_FINDINGS = "No fault was found whose mending saves much."
_IN_FULL = 3
"""Further findings get one line each."""
_NAMED = 3


def findings_report(found: Explanation) -> Iterator[str]:
    """Advice is given once for each kind."""
    result, say = found.result, dialect(found.result.machine)
    advised = set()
    for number, finding in enumerate(found.findings, 1):
        share = finding.saved_cycles / result.cycles
        saving = f"saves {finding.saved_cycles:,} cycles ({share:.0%})"
        fault = f"{finding.kind} {whereabouts(finding, result)}".rstrip()
        yield f"{number}. {fault}: mending it {saving}"
        if number > _IN_FULL:
            continue
        texts = [f"{finding.evidence[0].upper()}{finding.evidence[1:]}."]
        if finding.advice not in advised:
            texts.append(finding.advice)
            advised.add(finding.advice)
        for text in texts:
            yield from wrap(say(text), WIDTH, initial_indent="   ", subsequent_indent="   ")
    yield "" if found.findings else NO_FINDINGS


def whereabouts(finding: Finding, result: Result) -> str:
    """Such as `in LDG.E at saxpy.cu:4`. It names the kernel if the run has several."""
    code = [result.profile.instructions[index] for index in finding.instructions]
    kernel = [shorten(finding.kernel, 60)] if len(result.kernels) > 1 else []
    return " ".join(f"in {part}" for part in ([named(code)] if code else []) + kernel)


def named(code: Sequence[Instruction]) -> str:
    """By their mnemonics and source lines, or else their places in the input."""
    mnemonics = {each.mnemonic for each in code}
    what = _some(each.mnemonic for each in code) if len(mnemonics) <= 2 else "the code"
    if sources := [each.source for each in code if each.source]:
        return f"{what} at {_some(_without_repeated_files(sources))}"
    places = sorted(set(filter(None, map(place_of, code))), key=lambda place: int(place, 0))
    if not places:
        return what
    lines = "lines " if len(places) > 1 else "line "
    unit = lines if places[0].isdigit() else ""
    if len(places) > _NAMED:
        return f"{what} at {len(places):,} places from {unit}{places[0]} to {places[-1]}"
    return f"{what} at {unit}{_some(places)}"


def _without_repeated_files(sources: Iterable[str]) -> Iterator[str]:
    """Such as `tile.cu:49` and `:48`."""
    last = None
    for source in dict.fromkeys(sources):
        file, _, line = source.rpartition(":")
        yield f":{line}" if file and file == last else source
        last = file


def finding_record(finding: Finding, result: Result) -> dict[str, Any]:
    instructions = instruction_records(finding.instructions, result)
    return asdict(finding) | {"instructions": instructions, "sources": list(finding.sources)}


def instruction_records(indices: Iterable[int], result: Result) -> list[dict[str, Any]]:
    code = ((index, result.profile.instructions[index]) for index in indices)
    return [
        {"index": index, "address": each.address, "text": each.text, "source": each.source}
        for index, each in code
    ]


def _some(names: Iterable[str]) -> str:
    return abridged([shorten(name, 60) for name in dict.fromkeys(names)], _NAMED)

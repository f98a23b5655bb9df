"""A trace for Perfetto's viewer, in which one nanosecond stands for one cycle."""

from importlib.util import find_spec
from itertools import count
from os import PathLike
from typing import Any

import numpy as np

from smsim.errors import missing_extra
from smsim.files import replacing
from smsim.isa.stalls import Stall
from smsim.results.result import ABSENT, Result
from smsim.views.kernels import bound_text, spans
from smsim.views.series import block_lanes, utilisation_steps
from smsim.views.summary import heading
from smsim.views.window import used_slots, window_of, window_span
from smsim.views.words import dialect, printable


def require_perfetto() -> None:
    if find_spec("perfetto") is None:
        raise missing_extra("A Perfetto trace", "report")


def write_trace(result: Result, path: str | PathLike[str]) -> None:
    require_perfetto()
    trace = _Trace()
    root = trace.track(f"{heading(result)} (1 ns = 1 cycle)")
    if len(result.kernels) > 1:
        _add_kernels(trace, root, result)
    _add_pipes(trace, root, result)
    if result.window:
        _add_warps(trace, root, result)
    _add_blocks(trace, root, result)
    with replacing(path) as scratch:
        scratch.write_bytes(trace.builder.serialize())


class _Trace:
    def __init__(self) -> None:
        from perfetto.trace_builder.proto_builder import TraceProtoBuilder

        self.builder = TraceProtoBuilder()
        self._numbers = count(1)

    def track(self, name: str, parent: int | None = None, counter: bool = False) -> int:
        """A new track, listed after its older siblings."""
        track = self.builder.add_packet().track_descriptor
        track.uuid = track.sibling_order_rank = next(self._numbers)
        track.name, track.child_ordering = printable(name), track.EXPLICIT
        if parent:
            track.parent_uuid = parent
        if counter:
            track.counter.unit_name = "%"
        return int(track.uuid)

    def counter(self, track: int, cycle: int, value: float) -> None:
        self._event(track, cycle, "TYPE_COUNTER").double_counter_value = value

    def slice(self, track: int, start: int, end: int, name: str, **notes: str) -> None:
        event = self._event(track, start, "TYPE_SLICE_BEGIN")
        event.name = printable(name)
        for key, value in notes.items():
            event.debug_annotations.add(name=key, string_value=printable(value))
        self._event(track, end, "TYPE_SLICE_END")

    def _event(self, track: int, cycle: int, kind: str) -> Any:
        packet = self.builder.add_packet()
        packet.timestamp, packet.trusted_packet_sequence_id = cycle, 1
        packet.track_event.track_uuid, packet.track_event.type = track, kind
        return packet.track_event


def _add_kernels(trace: _Trace, root: int, result: Result) -> None:
    track = trace.track("Kernels", root)
    for run, start, end in spans(result):
        limiter = bound_text(run.bound, run.utilisation)
        trace.slice(track, start, end, run.label, launch=str(run.number), limiter=limiter)


def _add_pipes(trace: _Trace, root: int, result: Result) -> None:
    group, steps = trace.track("Utilisation", root), utilisation_steps(result)
    for name, values in steps.series.items():
        if name == "issue" or values.any():
            track = trace.track(name, group, counter=True)
            for cycle, value in zip(steps.edges.tolist(), [*values.tolist(), 0], strict=True):
                trace.counter(track, cycle, 100 * value)


def _add_warps(trace: _Trace, root: int, result: Result) -> None:
    """A slice for each issue, and for each stretch in which a warp waits for one reason."""
    say, window, (start, stop) = dialect(result.machine), window_of(result), window_span(result)
    group, profile = trace.track(say("Warps of the first SM"), root), result.profile
    for slot in used_slots(result):
        partition = slot % result.machine.sm.partitions
        track = trace.track(say(f"partition {partition}, warp slot {slot}"), group)
        stalls, indices = window.stalls[slot, : stop - start], window.instructions[slot]
        moves_on = np.diff(indices[: stop - start]).astype(bool) | (stalls[1:] == Stall.selected)
        edges = [0, *(np.flatnonzero(moves_on | np.diff(stalls).astype(bool)) + 1).tolist()]
        for first, end in zip(edges, [*edges[1:], len(stalls)], strict=True):
            if stalls[first] != ABSENT:
                instruction, reason = profile.instructions[indices[first]], Stall(stalls[first])
                name = instruction.mnemonic if reason == Stall.selected else reason.name
                notes = {"instruction": instruction.text, "pipe": profile.pipes[indices[first]]}
                trace.slice(track, start + first, start + end, name, **notes)


def _add_blocks(trace: _Trace, root: int, result: Result) -> None:
    say, lanes = dialect(result.machine), block_lanes(result).tolist()
    group, tracks = trace.track(say("Blocks"), root), dict[tuple[int, int], int]()
    rows = result.blocks[["sm", "start", "end", "block"]].tolist()
    for (sm, start, end, block), lane in sorted(zip(rows, lanes, strict=True)):
        if (sm, lane) not in tracks:
            tracks[sm, lane] = trace.track(say(f"SM {sm}, block slot {lane}"), group)
        trace.slice(tracks[sm, lane], start, end, say(f"block {block}"))

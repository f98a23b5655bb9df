"""Reads one kernel's trace from end to end, so that every fault shows before anything runs."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from smsim.errors import InputError
from smsim.inputs.accelsim import markers, memo, remote, state
from smsim.inputs.accelsim.batches import Batches
from smsim.inputs.accelsim.containers import read_lines
from smsim.inputs.accelsim.forms import InstructionTable
from smsim.inputs.accelsim.header import Header, parse_header
from smsim.inputs.accelsim.sass import Recorded
from smsim.inputs.accelsim.scanner import scan
from smsim.inputs.accelsim.source import RecordedBlocks
from smsim.inputs.accelsim.spool import Spool
from smsim.inputs.accelsim.state import (
    LANES,
    RANK_BITS,
    WARP_BITS,
    KeptLine,
    Piece,
    Scanner,
    Tables,
)
from smsim.jit.records import Ints, zeros
from smsim.workload import Kernel
from smsim.workload.addresses import RANK_SHIFT

BATCH_WORDS = 1 << 19
MAX_BLOCK_WORDS = 1 << 31
_CLUSTER_PREFIX = 11
_WORD = re.compile(r"[^\0- ]+")
_FIRST_WITH_CLUSTERS = 90
_BARRIER_NOTE = "the trace does not say which named barriers it uses, so no warp waits at them"


def read_kernel(path: Path, spool: Spool) -> Kernel:
    """Another thread reads and unpacks the next lines while these are scanned."""
    with closing(read_lines(path)) as runs, ThreadPoolExecutor(1) as ahead:
        opening = next(runs)
        header = parse_header(path, opening)
        reader = _Reader(path, header, spool)
        text: bytes | None = opening[header.length :]
        while text is not None:
            following = ahead.submit(next, runs, None)
            reader.feed(text)
            text = following.result()
    return reader.finish()


class _Reader:
    def __init__(self, path: Path, header: Header, spool: Spool) -> None:
        self._path, self._header, self._spool = path, header, spool
        self._scanner = _new_scanner(header)
        self._table = InstructionTable()
        self._batches = Batches(spool)
        self._pieces = zeros(Piece, BATCH_WORDS)
        seats, words = np.zeros(header.blocks, np.int64), np.empty(BATCH_WORDS, np.uint32)
        kept = zeros(KeptLine, memo.PLACES)
        self._tables = Tables(
            self._table.forms, self._table.slots, seats, words, self._pieces, kept
        )

    def feed(self, text: bytes) -> None:
        """Whole lines, but for the end of the file."""
        scanner = self._scanner
        scanner.line_start = 0
        is_whole = text.endswith(b"\n")
        text += b"" if is_whole else b"\n"
        codes = np.frombuffer(text, np.uint8)
        while (status := scan(codes, scanner, self._tables)) != state.TEXT_USED:
            if status == state.BATCH_FULL:
                self._flush()
                continue
            end = text.index(b"\n", scanner.line_start)
            line = text[scanner.line_start : end]
            try:
                if status != state.NEW_INSTRUCTION:
                    raise InputError(state.FAULTS[status])
                self._learn(line)
            except InputError as error:
                is_cut = not is_whole and end == len(text) - 1
                cause = "the file is cut off" if is_cut else error
                shown = line.strip()[:80].decode(errors="replace")
                raise self._refusal(f"{cause}: {shown!r}") from None

    def _learn(self, line: bytes) -> None:
        header, scanner = self._header, self._scanner
        words = _WORD.findall(line.decode("latin-1"))[header.prefix :]
        source = f"line {words.pop(0)}" if header.has_source_lines else ""
        origin = f"{self._path}:{scanner.line_number}"
        self._table.add(scanner.key, scanner.slot, Recorded.of(words), origin, source)

    def _flush(self) -> None:
        scanner = self._scanner
        words, pieces = self._tables.words[: scanner.words], self._pieces[: scanner.pieces]
        self._batches.add(words, pieces, self._header.is_raw)
        scanner.words = scanner.pieces = 0

    def finish(self) -> Kernel:
        self._flush()
        self._scanner.line_number -= 1
        self._check_complete()
        header, instructions = self._header, self._table.instructions
        forms = self._table.forms[: len(instructions)].copy()
        real = np.flatnonzero(forms["kind"] != state.PSEUDO)
        if not len(real):
            raise self._refusal("the trace holds no instructions")
        listing = real[np.argsort(forms["address"][real], kind="stable")]
        numbers = np.zeros(len(forms), np.int64)
        numbers[listing] = np.arange(len(listing))
        blocks, cluster = self._seating()
        extents = self._batches.extents(blocks)
        if extents.words.max() > MAX_BLOCK_WORDS:
            raise InputError(f"{self._path}: a block's record is over {MAX_BLOCK_WORDS >> 28} GB")
        warps = int(self._scanner.layout.warps)
        listed, notes = tuple(instructions[index] for index in listing), self._notes(len(blocks))
        source = RecordedBlocks(self._spool, extents, forms, numbers, warps, cluster, header.is_raw)
        if forms["is_remote_store"].any():
            forms["mbarrier"] = remote.infer_mbarrier(source, listed)
            notes.append(remote.NOTE)
        return Kernel(
            name=header.name,
            instructions=listed,
            source=source,
            threads=header.threads,
            blocks=len(blocks),
            cluster=cluster,
            registers=header.registers,
            shared_bytes=header.shared_bytes,
            target=f"sm_{header.binary_version}",
            launched=True,
            notes=notes,
        )

    def _check_complete(self) -> None:
        if self._scanner.last_marker != markers.END:
            raise self._refusal("the file is cut off inside a block")
        if self._batches.unfinished:
            block, warp = divmod(min(self._batches.unfinished), 1 << WARP_BITS)
            raise self._refusal(f"the file is cut off before warp {warp} of block {block} exits")
        seats = self._tables.seats
        if not seats[-1]:
            raise self._refusal(
                f"the file is cut off after {np.count_nonzero(seats):,} of {len(seats):,} blocks "
                "(if it was trimmed on purpose, lower its 'grid dim')"
            )

    def _seating(self) -> tuple[Ints, int]:
        """The recorded blocks, by cluster and rank, and the size of a cluster."""
        blocks = np.flatnonzero(self._tables.seats)
        clusters, ranks = np.divmod(self._tables.seats[blocks] - 1, 1 << RANK_BITS)
        size = int(ranks.max()) + 1
        if int(self._scanner.ranks_named) >> size:
            raise InputError(f"{self._path}: an instruction names a block outside its cluster")
        order = np.lexsort((ranks, clusters))
        members = np.arange(len(blocks)) % size
        leaders = clusters[order][np.arange(len(blocks)) - members]
        if (
            len(blocks) % size
            or (ranks[order] != members).any()
            or (clusters[order] != leaders).any()
        ):
            raise InputError(f"{self._path}: not every cluster has the ranks 0 to {size - 1}")
        return blocks[order], size

    def _notes(self, blocks: int) -> list[str]:
        notes = [_BARRIER_NOTE] if self._scanner.lacks_barrier_numbers else []
        if blocks < self._header.blocks:
            notes.append(f"the trace holds {blocks:,} of the grid's {self._header.blocks:,} blocks")
        return notes

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self._path}:{self._scanner.line_number}: {cause}")


def _new_scanner(header: Header) -> Scanner:
    scanner: Scanner = zeros(Scanner)[0]
    scanner.line_number, scanner.last_marker = header.lines + 1, markers.END
    layout = scanner.layout
    layout.is_raw, layout.immediates = header.is_raw, header.immediates
    layout.prefix = header.prefix + header.has_source_lines
    layout.has_clusters = header.prefix >= _CLUSTER_PREFIX
    layout.grid[:], layout.warps = header.grid, -(-header.threads // LANES)
    layout.shared_bytes = header.shared_bytes
    layout.shared_base, layout.local_base = header.shared_base, header.local_base
    rank_bits = RANK_BITS if header.binary_version >= _FIRST_WITH_CLUSTERS else 0
    layout.shared_window = 1 << (RANK_SHIFT + rank_bits)
    return scanner

"""Sorts each batch of scanned pieces into the spool, and remembers where every block went."""

import numpy as np

from smsim.inputs.accelsim.source import Extents
from smsim.inputs.accelsim.spool import Spool, ranges
from smsim.inputs.accelsim.state import WARP_BITS
from smsim.jit.records import Ints, Words


class Batches:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._extents: list[Ints] = []  # rows of blocks, starts and lengths
        self.unfinished: set[int] = set()
        """The warps whose latest line is not an EXIT. Kept for raw traces only."""

    def add(self, words: Words, pieces: np.ndarray, is_raw: bool) -> None:
        if not len(pieces):
            return
        lengths = np.diff(pieces["start"], append=len(words))
        warps = pieces["warp"]
        if is_raw:
            order = np.argsort(warps, kind="stable")
            warps, lengths = warps[order], lengths[order]
            words = words[ranges(pieces["start"][order], lengths)]
            latest = np.flatnonzero(np.diff(warps, append=-1))
            exits = pieces["exits"][order[latest]]
            self.unfinished.update(warps[latest[~exits]].tolist())
            self.unfinished.difference_update(warps[latest[exits]].tolist())
        blocks = warps >> WARP_BITS
        firsts = np.flatnonzero(np.diff(blocks, prepend=-1))
        sizes = np.add.reduceat(lengths, firsts)
        starts = self._spool.append(words) + np.cumsum(sizes) - sizes
        self._extents.append(np.stack([blocks[firsts], starts, sizes]))

    def extents(self, blocks: Ints) -> Extents:
        """For a kernel whose blocks have these indices in the grid."""
        owners, starts, lengths = np.concatenate(self._extents, axis=1)
        by_index = np.argsort(blocks)
        owners = by_index[np.searchsorted(blocks, owners, sorter=by_index)]
        order = np.argsort(owners, kind="stable")
        firsts = np.searchsorted(owners[order], np.arange(len(blocks) + 1))
        totals = np.append(0, np.cumsum(lengths[order]))
        return Extents(starts[order], lengths[order], firsts, np.diff(totals[firsts]))

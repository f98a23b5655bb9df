"""The tape: what each warp does, as 32-bit words.

A block's record starts with one word per warp, the offset of that warp's stream from the start
of the record. Warps may share a stream. A stream is a run of entries closed by `END`.

An entry is a header (`header`), then, if `HAS_PAYLOAD` is set, a descriptor word (`descriptor`)
and as many words as that counts. `LOOP`, a count above zero, entries, and `NEXT` repeat the
entries. An instruction whose guard is false in every lane has an entry with no lanes and no
payload; the same goes for uniform guards. Otherwise the action decides the payload:

==================== ================== ===========================================================
Action               Descriptor value   Words
==================== ================== ===========================================================
LOAD STORE ATOMIC    `access_value`     [walk] lines. Shared memory needs no lines.
REDUCE PREFETCH COPY                    For COPY, passes are those of the shared side
CONSTANT_LOAD        `access_value`     lines of `bank << 16 | offset`; passes = distinct addresses.
                                        Only where a register indexes the bank
MATCH                `access_value`     None; passes = different values
BARRIER (_ARRIVE)    barrier number     threads expected, 0 for the whole block
SLEEP                                   nanoseconds
MBARRIER_INIT                           (mbarrier, arrivals per phase), once or more
MBARRIER_ARRIVE                         (mbarrier, arrivals, bytes), once or more. Bytes are signed:
                                        above zero they are expected, below zero complete
MBARRIER_WAIT                           mbarrier, parity of the phase that must be complete.
                                        One entry stands for a whole polling loop
COPY_ARRIVE                             mbarrier, arrivals (0 only holds the phase open until then)
BULK_LOAD _STORE     `access_value`     [walk] mbarrier or `NO_MBARRIER`, multicast mask of ranks or
_PREFETCH                               0, bytes, tensor map identity or 0, then per rectangle of
                                        global memory: start, row length, rows, row pitch (all but
                                        rows in units of 16 bytes). No rectangle if all is out of
                                        bounds. `Space.REMOTE` marks a copy between shared memories
TMEM_MMA             `MMA_` flags       m, n, k, index of the format in `FORMAT_BITS`
TMEM_COPY                               bytes
TMEM_COMMIT                             mbarrier, multicast mask of ranks or 0
TMEM_ALLOCATE _FREE                     columns. One entry stands for a whole retry loop
==================== ================== ===========================================================

A *line* is `line_word`: a 128-byte line and which of its four sectors are touched. Local memory
interleaves the lanes of a warp word by word, so its line number is the offset in words.
An *mbarrier* is `mbarrier_word`. A *walk*, present if the value has `WALKS`, moves the lines each
time that a rolled loop comes round: see `Walk`.
"""

from typing import NamedTuple

from smsim.jit import hot

INDEX_MASK = (1 << 22) - 1
END = INDEX_MASK
LOOP = INDEX_MASK - 1
NEXT = INDEX_MASK - 2
MAX_INSTRUCTIONS = NEXT
MAX_LOOP_DEPTH = 16

TAKEN = 1 << 29
"""The warp's next instruction is not the one after this."""
DIVERGED = 1 << 30
"""The warp splits at this branch, or goes on with other lanes than those that ran it."""
HAS_PAYLOAD = 1 << 31
MAX_PAYLOAD = (1 << 12) - 1

LINE_BYTES = 128
SECTOR_BYTES = 32
LINE_MASK = (1 << 28) - 1

ANY_LEVEL, L1_HIT, L2_HIT, DRAM_HIT = range(4)
"""A typed trace can say which level answers. With `ANY_LEVEL` the caches decide."""
WALKS = 1 << 12
PARTIAL = 1 << 13
"""Some sector is only partly covered."""

NO_MBARRIER = (1 << 32) - 1
MMA_SPARSE, MMA_A_IN_TMEM, MMA_PAIR, MMA_SCALED = 1, 2, 4, 8


class Walk(NamedTuple):
    """How an access moves. With `i` counting the iterations of all the loops around it, its lines
    lie `i // reuse % wrap * step + warp * warp_stride + block * block_stride` lines further on.
    """

    region: int
    """Accesses to different regions never meet. Region 0 holds the addresses of real kernels."""
    step: int
    wrap: int
    """Zero never wraps."""
    reuse: int
    warp_stride: int
    block_stride: int


WALK_WORDS = len(Walk._fields)


@hot
def header(index: int, lanes: int) -> int:
    """`lanes` counts those that are active and whose guard is true."""
    return index | lanes << 22


@hot
def lanes_of(word: int) -> int:
    return word >> 22 & 127


@hot
def descriptor(words: int, value: int) -> int:
    return words | value << 12


@hot
def length_of(word: int) -> int:
    return word & MAX_PAYLOAD


@hot
def value_of(word: int) -> int:
    return word >> 12


@hot
def access_value(passes: int, space: int, level: int, crowd: int) -> int:
    """`passes` through the banks; `crowd` is the most lanes that update one address."""
    return min(passes, 255) | space << 8 | level << 10 | (max(crowd, 1) - 1) << 14


@hot
def passes_of(value: int) -> int:
    return value & 255


@hot
def space_of(value: int) -> int:
    return value >> 8 & 3


@hot
def level_of(value: int) -> int:
    return value >> 10 & 3


@hot
def crowd_of(value: int) -> int:
    return (value >> 14 & 63) + 1


@hot
def after_walk(value: int) -> int:
    """The position of the first word that is not part of a walk."""
    return WALK_WORDS if value & WALKS else 0


@hot
def line_word(line: int, sectors: int) -> int:
    return (line & LINE_MASK) << 4 | sectors


@hot
def mbarrier_word(offset: int, rank: int) -> int:
    """An offset in the shared memory of block `rank` of the cluster; -1 is the warp's own block."""
    return offset & 0xFFFFFF | (rank + 1) << 24

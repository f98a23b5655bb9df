"""Waiting and arriving on rings of mbarriers, and the bulk copies that complete on them."""

from smsim.errors import InputError, suggest
from smsim.inputs.typed.expressions import within
from smsim.inputs.typed.header import Ring
from smsim.inputs.typed.memory import LEVELS, walk
from smsim.inputs.typed.program import Operation
from smsim.inputs.typed.site import Cursor, Site
from smsim.isa import Action, Space
from smsim.workload.addresses import LINE_BYTES
from smsim.workload.payloads import ANY_LEVEL, NO_MBARRIER, OWN_BLOCK, Bulk, Rectangle, Signal, Wait
from smsim.workload.steps import Transfer

_UNIT_BYTES = 16
_MAX_BULK_BYTES = 256 << 10
_ARRIVALS = (Action.MBARRIER_ARRIVE, Action.COPY_ARRIVE, Action.TMEM_COMMIT)


def cursor_of(operation: Operation) -> Cursor | None:
    """The cursor that each execution of `operation` moves on by one stage."""
    ring, instruction = operation.notes.mbarrier, operation.instruction
    waits = instruction.action is Action.MBARRIER_WAIT
    arrives = instruction.action in _ARRIVALS and instruction.space is not Space.REMOTE
    return Cursor(ring, waits) if ring and operation.lanes and (waits or arrives) else None


def wait(site: Site) -> Wait:
    name, ring = _ring(site)
    turn = site.turns[Cursor(name, waits=True)]
    parity = (turn // ring.stages + ring.starts_open) % 2
    return Wait(ring.offset_of(turn), parity)


def arrive(site: Site) -> tuple[Signal]:
    """An arrival that may expect bytes, or a store to another block that delivers some."""
    if site.instruction.space is Space.REMOTE:
        offset, arrivals = _expecting(site), 0
        reply = site.instruction.behaviour.reply_bytes if site.instruction.behaviour else 0
        expected = -(reply or site.lanes * site.instruction.access_bytes)
    else:
        offset, arrivals, expected = _next(site), site.notes.arrivals, site.notes.bytes or 0
    return (Signal(offset, _ranks(site), arrivals, expected),)


def arrive_after_copies(site: Site) -> tuple[Signal]:
    return (Signal(_next(site), OWN_BLOCK, site.notes.arrivals, 0),)


def arrive_after_mmas(site: Site) -> tuple[Signal]:
    return (Signal(_next(site), _ranks(site), 1, 0),)


def bulk_copy(site: Site) -> Transfer:
    """A TMA copy. A load completes on an mbarrier, in each block that it is sent to."""
    notes, instruction = site.notes, site.instruction
    if notes.bytes is None:
        raise site.needs("bytes=16KB")
    size = within("bytes", notes.bytes, _UNIT_BYTES, _MAX_BULK_BYTES, _UNIT_BYTES)
    if instruction.mnemonic.startswith("UBLKCP.S.S"):
        return _copy_between_blocks(site, size)
    is_load = instruction.action is Action.BULK_LOAD
    mbarrier = _expecting(site) if is_load else NO_MBARRIER
    if notes.skew % _UNIT_BYTES:
        raise InputError(f"a bulk copy starts at a multiple of {_UNIT_BYTES} bytes")
    first, steps = walk(site)
    bulk = Bulk(Space.GLOBAL, LEVELS[notes.hit], size, mbarrier, _ranks(site))
    return Transfer(bulk, (Rectangle(first * LINE_BYTES + notes.skew, size, 1, size),), steps)


def _copy_between_blocks(site: Site, size: int) -> Transfer:
    if site.notes.to in (None, "all"):
        raise InputError("a copy between shared memories goes to one block: to=next or to=RANK")
    return Transfer(Bulk(Space.REMOTE, ANY_LEVEL, size, _expecting(site), _ranks(site)))


def _ring(site: Site) -> tuple[str, Ring]:
    name, rings = site.notes.mbarrier, site.header.rings
    if name is None:
        raise site.needs(f"mbarrier={next(iter(rings), 'full, after .mbarrier full')}")
    if name not in rings:
        hint = suggest(name, rings) or f"; declare it with .mbarrier {name}"
        raise InputError(f"unknown mbarrier '{name}'{hint}")
    return name, rings[name]


def _next(site: Site) -> int:
    """The offset of the stage on which the warp arrives next."""
    name, ring = _ring(site)
    return ring.offset_of(site.turns[Cursor(name, waits=False)])


def _expecting(site: Site) -> int:
    """The offset of the stage on which the warp last arrived."""
    name, ring = _ring(site)
    turn = site.turns[Cursor(name, waits=False)]
    if not turn:
        raise InputError(
            f"the warp must first expect these bytes: SYNCS.ARRIVE mbarrier={name} bytes=N"
        )
    return ring.offset_of(turn - 1)


def _ranks(site: Site) -> int:
    """A mask of the blocks of the cluster that `to=` names."""
    to, cluster = site.notes.to, site.header.cluster
    if isinstance(to, int):
        return 1 << within("to, a rank in the .cluster,", to, 0, cluster - 1)
    if to == "all":
        return (1 << cluster) - 1
    if to == "next":
        return 1 << ((site.rank + 1) % cluster)
    return OWN_BLOCK

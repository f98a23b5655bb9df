"""Values that are loaded again and again from further away than they need be."""

from collections.abc import Iterator, Sequence

from smsim.isa import Action, Space
from smsim.results.result import Usage
from smsim.study.suspects.subject import Subject, Suspect, figure, kernel_cycles
from smsim.study.suspects.widths import WASTE, joinings
from smsim.workload.addresses import SECTOR_BYTES
from smsim.workload.remedies import Cure, Remedy

_LEAST_REUSE = 4
"""A value that is read less often than this seldom repays its staging."""
_STAGE = (
    "Load each value once for the block: stage tiles of two or more elements a thread in shared "
    "memory. Fetch the next tile while you use one, or the waits take back much of the gain."
)


def from_global(subject: Subject) -> Iterator[Suspect]:
    loads = subject.doing(Action.LOAD, space=Space.GLOBAL)
    plain = [index for index in loads if subject.waste(index) <= WASTE]
    for place in subject.places(plain, lambda index: subject.executions[index]):
        fetched = subject.total(Usage.misses, *place) * SECTOR_BYTES
        if not fetched or subject.total(Usage.enabled, *place) < _LEAST_REUSE * subject.warps:
            continue
        is_reused = _reuse(subject, place) >= _LEAST_REUSE
        if is_reused and _reuse(subject.first_block, place) >= _LEAST_REUSE:
            yield _from_l1(subject, place)
        elif len(subject.result.kernels) == 1 and not _fills_of_tiles(subject):
            yield from _from_l2(subject, place, fetched)


def from_shared(subject: Subject) -> Iterator[Suspect]:
    """Bulk copies count no bytes for each instruction, so reuse is not known where they run."""
    stores = _fills_of_tiles(subject)
    if not stores or subject.doing(Action.BULK_LOAD):
        return
    loads = subject.doing(Action.LOAD, space=Space.SHARED)
    plain = [index for index in loads if subject.ways(index) < 2]
    for place in subject.places(plain, lambda index: subject.executions[index]):
        reuse = subject.bytes_asked(*place) / max(subject.bytes_asked(*stores), 1)
        if reuse >= _LEAST_REUSE:
            yield Suspect(
                subject,
                "shared_reloads",
                place,
                f"each byte stored to shared memory is loaded {figure(reuse)} times",
                "Use each loaded value more often: let a thread compute a larger tile of "
                "results, with its operands in registers.",
                "each loaded value served twice the arithmetic",
                subject.stake(place),
                {"remedies": dict.fromkeys(place, Remedy(Cure.RATIONED, 2))},
            )


def _reuse(subject: Subject, place: Sequence[int]) -> float:
    """How often each byte that comes into L1 is loaded."""
    return subject.bytes_asked(*place) / (
        max(subject.total(Usage.misses, *place), 1) * SECTOR_BYTES
    )


def _from_l1(subject: Subject, place: Sequence[int]) -> Suspect:
    """A tile serves only its own block, so it is filled as often as a block alone would miss."""
    reuse = _reuse(subject.first_block, place)
    groups = list(joinings(subject, place))  # the compiler knows a tile's alignment
    kept = 1 - sum(len(group) - 1 for group in groups) / len(place)
    patience = max(round(reuse * kept), 1)
    staged = (Cure.STAGED | Cure.MEETS) if subject.can_meet else Cure.STAGED
    remedies = dict.fromkeys(place, Remedy(staged, patience=patience))
    for first, *others in groups:
        remedies[first] = Remedy(staged | Cure.JOINED, 1 + len(others), patience)
        remedies |= dict.fromkeys(others, Remedy(Cure.FREE))
    return Suspect(
        subject,
        "no_reuse",
        place,
        f"a block loads each byte {figure(reuse)} times",
        _STAGE,
        "the block staged them in shared memory, a tile ahead, with a barrier for each",
        subject.stake(place),
        {"remedies": remedies},
    )


def _from_l2(subject: Subject, place: Sequence[int], fetched: int) -> Iterator[Suspect]:
    """Where nothing comes from DRAM, L2 was warm, and its hits say nothing of reuse."""
    memory = subject.result.memory
    in_dram = (memory.dram_bytes) / subject.machine.dram_bytes_per_cycle
    if memory.dram_read_bytes and (reuse := fetched / memory.dram_read_bytes) >= _LEAST_REUSE:
        yield Suspect(
            subject,
            "no_reuse",
            place,
            f"each byte from DRAM is fetched from L2 {figure(reuse)} times",
            _STAGE,
            "the values were already in shared memory",
            subject.stake(place),
            {"remedies": dict.fromkeys(place, Remedy(Cure.ON_CHIP))},
            mended_cycles=lambda own, trial: max(kernel_cycles(own, trial), in_dram),
        )


def _fills_of_tiles(subject: Subject) -> list[int]:
    writes = Action.STORE, Action.ATOMIC, Action.REDUCE
    return subject.doing(*writes, space=Space.SHARED) + subject.doing(Action.COPY)

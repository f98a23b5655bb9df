"""Laying out a machine and a kernel as the engine's state."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from smsim.engine import state
from smsim.engine.memory.l2 import BEAT_BYTES
from smsim.engine.memory.lines import CODE_REGION, of_real_line
from smsim.engine.memory.records import SLICES_PER_LINK, Set
from smsim.engine.program import Program, register_banks, tensor_tables
from smsim.engine.reuse import Reach
from smsim.engine.spec import copy_into
from smsim.isa import Action
from smsim.jit.records import lazy_zeros, lined_up_zeros
from smsim.machine import Machine
from smsim.machine.occupancy import partition_room
from smsim.machine.schema import MAX_WAYS
from smsim.policies import NONE
from smsim.policies.compiler import CompiledHook
from smsim.policies.policy import Policies
from smsim.policies.view import BID, NEEDS, NEXT_INSTRUCTION, PICK, PLACE, VICTIM
from smsim.results.tally import Plan
from smsim.workload import Kernel
from smsim.workload.addresses import LINE_BYTES, SECTOR_BYTES

_CODE_SPACING = 1 << 20
"""Lines between the code of one kernel and the next."""
_WITHOUT_MBARRIERS = {each for each in Action if each < Action.MBARRIER_INIT} - {Action.COPY_ARRIVE}


def new_chip(machine: Machine, persisting: tuple[int, int] | None) -> Any:
    """The state that outlasts a kernel, apart from the sets of L2."""
    chip, l2 = lazy_zeros(1, state.Chip.dtype)[0], machine.l2
    copy_into(chip.spec, machine)
    for record, pipe in zip(chip["pipes"], machine.pipes.values(), strict=False):
        copy_into(record, pipe)
    rates, bits = tensor_tables(machine)
    chip.formats.rates[:] = 1
    chip.formats.rates[: len(rates)], chip.formats.bits[: len(bits)] = rates, bits
    if "tensor" in machine.pipes:
        chip.time["tensor_pipe"] = list(machine.pipes).index("tensor")
        chip.time["tensor_units"] = machine.units("tensor") * machine.chip.sms
    memory = chip.memory
    memory["sets"] = _l2_sets(machine)
    memory["slices"] = l2.slices // l2.partitions
    memory["beat_cycles"] = BEAT_BYTES * memory["slices"] * l2.partitions / l2.bytes_per_cycle
    links = memory["slices"] / SLICES_PER_LINK
    memory["crossing_cycles"] = SECTOR_BYTES * links / l2.far_bytes_per_cycle
    memory["byte_cycles"] = machine.dram.channels / machine.dram_bytes_per_cycle
    memory["channel_prime"] = machine.dram.channel_prime
    memory["slowdown"] = chip.time["pace"] = 1
    if persisting:
        start, size = persisting
        memory["persisting_from"] = of_real_line(start // LINE_BYTES)
        memory["persisting_to"] = memory["persisting_from"] + -(-size // LINE_BYTES)
    return chip


def plug_in(chip: Any, machine: Machine, hooks: dict[int, CompiledHook]) -> None:
    plugins, memory, reads, l1 = chip["plugins"], chip["memory"], hooks[PICK].reads, machine.l1
    for hook, compiled in hooks.items():
        plugins["hooks"][hook] = compiled.function.address
    plugins["shows_needs"] = bool(reads & NEEDS)
    plugins["shows_next"] = bool(reads & NEXT_INSTRUCTION)
    plugins["shows_stalls"] = "stall" in reads
    plugins["reads_times"] = bool(reads & {"stall", "memory_until"})
    memory["tracks_lost_lines"] = "lost_lines" in reads
    memory["evicts_in_order"] = l1.replacement == "fifo"
    memory["evicts_at_random"] = is_random = l1.replacement == "random"
    memory["has_plain_victims"] = l1.ways <= MAX_WAYS and not is_random and VICTIM not in hooks


def views_of(sms: Any, keyword: str) -> Any:
    """The records that one kind of plug-in sees."""
    if keyword == "policy":
        cores = sms["core"]
        return cores["partitions"]["seen"][:, : cores["seen"]["partitions"][0]]
    return sms["cache"] if keyword == "cache" else sms["dispatch"]["seen"]


def new_l2(machine: Machine) -> Any:
    return lined_up_zeros(Set.dtype, _l2_sets(machine) * machine.l2.partitions)


def lasting_bytes(chip: Any) -> Any:
    """The chip's record, without the logs at its end."""
    end = chip.dtype.fields["ledger"][1] + chip["ledger"].dtype.fields["intervals"][1]
    return chip.base.view(np.uint8)[:end]


def renew_chip(chip: Any, unused: Any, gpcs: int) -> None:
    """Give it the `lasting_bytes` of an `unused` one, apart from its count of accesses.

    Most of them are for GPCs that the machine lacks, which stay as they are.
    """
    accesses, spare = chip["memory"]["accesses"], chip["memory"]["gpcs"][gpcs:]
    own = lasting_bytes(chip)
    start = spare.ctypes.data - own.ctypes.data if len(spare) else 0
    for part in (slice(start), slice(start + spare.nbytes, None)):
        own[part] = unused[part]
    chip["memory"]["accesses"] = accesses


def _l2_sets(machine: Machine) -> int:
    return _sets(machine.l2.size_kb * 1024 // machine.l2.partitions, machine.l2.ways)


def code_lines(number: int) -> range:
    return range(CODE_REGION + number * _CODE_SPACING, CODE_REGION + (number + 1) * _CODE_SPACING)


def set_grid(chip: Any, machine: Machine, plan: Plan, program: Program, number: int) -> None:
    """`number` tells this kernel's code from that of others."""
    sm, kernel, fit, grid = machine.sm, plan.kernel, plan.fit, chip["grid"]
    share = sm.registers_per_partition * sm.partitions // sm.warp_size // fit.blocks_per_sm
    values = {
        "blocks": len(plan.blocks),
        "cluster": kernel.cluster,
        "warps": kernel.warps,
        "places": fit.blocks_per_sm,
        "partition_room": partition_room(machine, kernel.registers),
        "registers": kernel.registers,
        "cells": program.cells,
        "spare_registers": max(0, share - kernel.registers * kernel.warps),
        "has_begun": False,
        "launched": kernel.launched,
        "has_mbarriers": bool(kernel.mbarriers) or not program.actions <= _WITHOUT_MBARRIERS,
        "is_cold": kernel.cold_code,
        "code_lines": program.code_lines,
        "code_base": code_lines(number).start,
        "mbarriers": program.mbarriers,
        "mbarrier_count": len(kernel.mbarriers),
    }
    for name, value in (values | dict.fromkeys(("placed", "ended", "fed", "executor"), 0)).items():
        grid[name] = value
    chip["time"]["slowed"] = chip["memory"]["updaters"] = 0


def reach_of(chip: Any, machine: Machine, plan: Plan, policies: Policies) -> Reach:
    """Blocks are dealt out evenly, unless a plug-in bids for them."""
    places = plan.fit.blocks_per_sm
    if not policies.with_hook(BID):
        places = min(places, -(-len(plan.blocks) // len(plan.gpcs)))
    return Reach(
        partitions=machine.sm.partitions,
        queues=tuple(pipe.queue > 0 for pipe in machine.pipes.values()),
        mshrs=machine.l1.mshrs,
        places=places,
        seats=places * plan.kernel.warps,
        has_mbarriers=bool(chip["grid"]["has_mbarriers"]),
        tracks_lost_lines=bool(chip["memory"]["tracks_lost_lines"]),
        is_watched=bool(chip["ledger"]["window_stop"]),
        has_cache_plugin=policies.cache is not None,
    )


def start_sms(
    sms: Any, chip: Any, machine: Machine, plan: Plan, policies: Policies, start: int
) -> None:
    """Make zeroed records the empty SMs that the plan needs at cycle `start`."""
    gpcs, fit = plan.gpcs[: len(sms)], plan.fit
    sms["index"], sms["gpc"] = np.arange(len(sms)), gpcs
    sms["side"] = np.array(gpcs) % machine.l2.partitions
    cores = sms["core"]
    cores["next_cycle"] = cores["alarm"] = cores["wakes"] = state.NEVER
    cores["last_issue"] = start - 1
    sms["residents"]["vacancy"] = sms["residents"]["active_until"] = start
    sms["units"]["free_columns"] = machine.tensor.tmem_columns
    sms["blocks"]["vacant"][:, : fit.blocks_per_sm] = start
    chip["grid"]["last_offer"] = start
    _share_code_ports(chip, machine, gpcs, plan.kernel.cluster)
    _start_partitions(cores, machine, plan, policies.with_hook(PLACE) is not None)
    for policy in policies.chosen():
        policy.set_up(views_of(sms, policy.keyword))


def share_out_sets(sms: Any, chip: Any, machine: Machine, plan: Plan) -> int:
    """Among the caches of the SMs and their GPCs. Returns how many they need."""
    l1, fetch, fit = machine.l1, machine.fetch, plan.fit
    caches, gpc_caches = sms["memory"], chip["memory"]["gpcs"]["code"]
    l1_bytes = (l1.size_kb - l1.reserved_kb) * 1024 - fit.shared_config_bytes * l1.unified
    constant_lines = fetch.constant_kb * 1024 // fetch.constant_line_bytes
    gpc_caches["sets"] = 0
    end = _share_out(caches["l1"], 0, l1_bytes, l1.ways)
    end = _share_out(caches["code"], end, fetch.instruction_kb * 1024, MAX_WAYS)
    for each in (*caches["constants"].T[: machine.sm.partitions], caches["loaded_constants"]):
        end = _share_out(each, end, constant_lines * LINE_BYTES, MAX_WAYS)
    return _share_out(gpc_caches[: sms["gpc"].max() + 1], end, fetch.gpc_kb * 1024, MAX_WAYS)


def seat_warps(sms: Any, machine: Machine, kernel: Kernel, seats: int, cells: int) -> None:
    warps, index = sms["core"]["warps"][:, :seats], np.arange(seats)
    warps["seat"], warps["first_cell"] = index, np.arange(warps.size).reshape(warps.shape) * cells
    warps["slot"], warps["partition"] = np.divmod(index, machine.sm.partitions)
    warps["place"], warps["number"] = np.divmod(index, kernel.warps)
    if seating := kernel.seating[:seats]:
        warps["number"][:, : len(seating)] = seating


def _share_code_ports(chip: Any, machine: Machine, gpcs: Sequence[int], cluster: int) -> None:
    """A TPC asks for a line once. Blocks take a TPC each while they can, but clusters fill them."""
    for gpc, sms in Counter(gpcs).items():
        spread_over = sms if cluster > 1 else machine.chip.gpcs[gpc]
        tpcs = min(sms, -(-spread_over // machine.chip.sms_per_tpc))
        chip["memory"]["gpcs"]["code_cycles"][gpc] = machine.fetch.gpc_code_cycles * tpcs / sms


def _start_partitions(cores: Any, machine: Machine, plan: Plan, are_placed: bool) -> None:
    """The seats are dealt out to the partitions in turn, unless warps `are_placed` by a plug-in."""
    partitions, per_block = machine.sm.partitions, plan.kernel.warps
    index = np.arange(plan.fit.warps_per_sm)
    parts = cores["partitions"][:, :partitions]
    cores["seen"]["sm"], cores["seen"]["partitions"] = np.arange(len(cores)), partitions
    parts["number"] = parts["seen"]["partition"] = np.arange(partitions)
    parts["eligible"], parts["banks"] = state.NEVER, register_banks(plan.kernel, machine)
    parts["reuse_owner"] = parts["turn"] = parts["seen"]["last"] = NONE
    parts["seen"]["compiled"] = plan.kernel.has_control_bits
    for number in range(0 if are_placed else partitions):
        own = index[number::partitions]
        parts["seats"][:, number, : len(own)] = own
        parts["seen"]["slots"][:, number] = len(own)
        parts["seen"]["block"][:, number, : len(own)] = own // per_block


def _share_out(caches: Any, first: int, size: int, ways: int) -> int:
    """Give each of `caches` its sets, from `first` on. Returns the end."""
    sets, records = _sets(size, ways), -(-ways // MAX_WAYS)
    caches["first"] = first + sets * records * np.arange(len(caches))
    caches["sets"], caches["ways"], caches["records"] = sets, ways, records
    return first + sets * records * len(caches)


def _sets(size: int, ways: int) -> int:
    return max(1, size // (LINE_BYTES * ways))

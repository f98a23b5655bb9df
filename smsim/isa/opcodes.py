"""What each NVIDIA opcode does for timing: its class, its action and the feature it needs.

A machine file gives each class a pipe and a latency, and can move an opcode to another class.
"""

from enum import IntEnum, auto
from typing import NamedTuple


class Action(IntEnum):
    """What an instruction sets in motion, beyond taking its pipe."""

    COMPUTE = 0
    BRANCH = auto()
    EXIT = auto()
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    REDUCE = auto()  # an atomic that returns nothing
    PREFETCH = auto()
    COPY = auto()  # cp.async
    COPY_COMMIT = auto()
    COPY_ARRIVE = auto()  # arrives on an mbarrier once the warp's copies have landed
    CONSTANT_LOAD = auto()
    MATCH = auto()
    COUNTER_WAIT = auto()
    BARRIER = auto()
    BARRIER_ARRIVE = auto()
    SLEEP = auto()
    FENCE = auto()
    INVALIDATE = auto()
    MBARRIER_INIT = auto()
    MBARRIER_ARRIVE = auto()
    MBARRIER_WAIT = auto()
    GROUP_MMA = auto()  # wgmma
    GROUP_WAIT = auto()
    BULK_LOAD = auto()
    BULK_STORE = auto()
    BULK_PREFETCH = auto()
    BULK_COMMIT = auto()
    CLUSTER_ARRIVE = auto()
    CLUSTER_WAIT = auto()
    SET_REGISTERS = auto()
    TMEM_MMA = auto()  # tcgen05.mma
    TMEM_COPY = auto()
    TMEM_COMMIT = auto()
    TMEM_ALLOCATE = auto()
    TMEM_FREE = auto()


class Space(IntEnum):
    """Where a memory access goes. A generic access says which when it runs."""

    GLOBAL = 0
    SHARED = 1
    LOCAL = 2
    REMOTE = 3  # the shared memory of another block of the cluster


class Behaviour(NamedTuple):
    timing_class: str
    action: Action = Action.COMPUTE
    feature: str | None = None
    space: Space = Space.GLOBAL
    counter: tuple[str, int] | None = None
    """The counter that it counts in where there are no control bits to say."""


_A = Action
_TABLE: dict[str, Behaviour] = {
    # Pipe names are opcodes too, for people who think in pipes.
    "FP32 FFMA FADD FMUL FFMA32I FADD32I FMUL32I FSWZADD RRO": Behaviour("fp32"),
    "FFMA2 FADD2 FMUL2": Behaviour("fp32_pair", feature="tcgen05"),
    "IMAD IMUL IMAD32I IMUL32I IMADSP XMAD IDP IDP4A": Behaviour("imad"),
    "IMAD.WIDE IMAD.HI IMUL.WIDE": Behaviour("imad_wide"),
    "INT32 IADD IADD3 IADD32I ISCADD ISCADD32I IABS IMNMX ICMP ISET LEA LOP LOP3 LOP32I SHF SHL"
    " SHR BFE BFI BMSK SGXT SEL MOV MOV32I PRMT P2R R2P I2I I2IP FSEL FMNMX FMNMX3 FSET FCMP"
    " VABSDIFF VABSDIFF4 VIMNMX VIMNMX3 VIADDMNMX VADD VMAD VMNMX VSET VSHL VSHR CSET PSET LEPC"
    " RPCMOV": Behaviour("int"),
    "VIADD": Behaviour("viadd"),
    "ISETP FSETP PSETP PLOP3 CSETP VSETP": Behaviour("compare"),
    "VOTE VOTEU": Behaviour("vote"),
    "F2FP I2FP F2IP": Behaviour("pack"),
    "HFMA2 HADD2 HMUL2 HFMA2_32I HADD2_32I HMUL2_32I FHFMA FHADD": Behaviour("fp16"),
    "HFMA2.MMA": Behaviour("fp16_mma"),
    "HSET2 HSETP2 HMNMX2 VHMNMX": Behaviour("fp16_compare"),
    "FP64 DFMA DADD DMUL DMNMX DSET DSETP": Behaviour("fp64"),
    "SFU MUFU.COS MUFU.SIN MUFU.EX2 MUFU.LG2 MUFU.RCP MUFU.RSQ MUFU.RCP64H MUFU.RSQ64H MUFU.SQRT"
    " MUFU.TANH FCHK": Behaviour("sfu"),
    "F2I I2F F2F FRND POPC FLO BREV": Behaviour("convert"),
    "TENSOR HMMA IMMA BMMA DMMA QMMA OMMA": Behaviour("mma"),
    "MOVM": Behaviour("shuffle"),
    "SHFL": Behaviour("shuffle"),
    "MATCH": Behaviour("match"),
    "MATCH.ANY": Behaviour("match", _A.MATCH),
    "REDUX CREDUX": Behaviour("redux", feature="redux"),
    "S2R B2R R2B GETLMEMBASE SETLMEMBASE SETCTAID QSPC": Behaviour("special"),
    "S2UR": Behaviour("special_uniform"),
    "CS2R CS2UR": Behaviour("clock"),
    "R2UR": Behaviour("to_uniform"),
    "UMOV ULDC": Behaviour("uniform_move"),
    "UNIFORM UIADD3 UIMAD UISETP ULEA ULOP ULOP3 ULOP32I UPLOP3 UPSETP UPRMT USEL USGXT USHF"
    " USHL USHR UBMSK UBREV UFLO UPOPC UCLEA UP2UR UR2UP ULEPC UF2FP UIABS UIMNMX UVIMNMX UVIADD"
    " UFADD UFMUL UFFMA UFMNMX UFSEL UFSET UFSETP UFRND UF2F UF2I UF2IP UI2F UI2FP UI2I UI2IP"
    " UVIRTCOUNT USETSHMSZ": Behaviour("uniform"),
    "LDC": Behaviour("constant", _A.CONSTANT_LOAD),
    "LDCU": Behaviour("constant_uniform", _A.CONSTANT_LOAD),
    "BRANCH BRA JMP CALL CAL JCAL BRK CONT SYNC RTT": Behaviour("branch", _A.BRANCH),
    "BRX BRXU JMX JMXU RET": Behaviour("indirect_branch", _A.BRANCH),
    "BSYNC": Behaviour("reconverge", _A.BRANCH),
    "WARPSYNC": Behaviour("warp_sync", _A.BRANCH),
    "WARPSYNC.ALL": Behaviour("branch", _A.BRANCH),
    "YIELD": Behaviour("yield"),
    "BSSY BREAK BMOV SSY PBK PCNT PRET PEXIT ENDCOLLECTIVE ELECT BPT KILL": Behaviour("converge"),
    "EXIT": Behaviour("branch", _A.EXIT),
    "NOP PMTRIG ERRBAR CGAERRBAR PREEXIT ACQBULK ACQSHMINIT": Behaviour("nop"),
    "DEPBAR": Behaviour("nop", _A.COUNTER_WAIT),
    "NANOSLEEP": Behaviour("converge", _A.SLEEP),
    "BAR": Behaviour("barrier", _A.BARRIER),
    "BAR.ARV": Behaviour("barrier", _A.BARRIER_ARRIVE),
    "LSU LDS": Behaviour("shared", _A.LOAD, space=Space.SHARED),
    "LDSM": Behaviour("shared", _A.LOAD, "ldmatrix", Space.SHARED),
    "STS": Behaviour("shared", _A.STORE, space=Space.SHARED),
    "STSM": Behaviour("shared", _A.STORE, "stmatrix", Space.SHARED),
    "UMEMSETS": Behaviour("shared", _A.STORE, "tcgen05", Space.SHARED),
    "ATOMS": Behaviour("shared", _A.ATOMIC, space=Space.SHARED),
    "LDG LD LDGMC": Behaviour("global", _A.LOAD),
    "STG ST USTGR": Behaviour("global", _A.STORE),
    "LDL": Behaviour("global", _A.LOAD, space=Space.LOCAL),
    "STL": Behaviour("global", _A.STORE, space=Space.LOCAL),
    "ATOMG ATOM": Behaviour("global", _A.ATOMIC),
    "RED REDG UREDGR": Behaviour("global", _A.REDUCE),
    "TEX TEXS TLD TLDS TLD4 TLD4S TXD TXQ TMML SULD": Behaviour("texture", _A.LOAD),
    "SUST": Behaviour("texture", _A.STORE),
    "SUATOM": Behaviour("texture", _A.ATOMIC),
    "SURED": Behaviour("texture", _A.REDUCE),
    "CCTL CCTLL CCTLT": Behaviour("global"),
    "CCTL.IVALL": Behaviour("global", _A.INVALIDATE),
    "CCTL.PF1 CCTL.PF2 CCTL.E.PF1 CCTL.E.PF2": Behaviour("global", _A.PREFETCH),
    "MEMBAR": Behaviour("fence", _A.FENCE),
    "FENCE": Behaviour("proxy_fence"),
    "LDGSTS": Behaviour("copy", _A.COPY, "cp_async"),
    "LDGDEPBAR": Behaviour("global", _A.COPY_COMMIT, "cp_async", counter=("SB", 0)),
    "ARRIVES": Behaviour("mbarrier", _A.COPY_ARRIVE, "cp_async"),
    "SYNCS.EXCH": Behaviour("mbarrier", _A.MBARRIER_INIT, "mbarrier"),
    "SYNCS.ARRIVE": Behaviour("mbarrier", _A.MBARRIER_ARRIVE, "mbarrier"),
    "SYNCS.PHASECHK": Behaviour("mbarrier", _A.MBARRIER_WAIT, "mbarrier"),
    "SYNCS.CCTL SYNCS.LD": Behaviour("mbarrier", feature="mbarrier"),
    "HGMMA IGMMA QGMMA BGMMA": Behaviour("wgmma", _A.GROUP_MMA, "wgmma"),
    "WARPGROUP.ARRIVE WARPGROUPSET": Behaviour("warpgroup", feature="wgmma"),
    "WARPGROUP.DEPBAR": Behaviour("warpgroup", _A.GROUP_WAIT, "wgmma"),
    "UTMALDG UBLKCP.S": Behaviour("tma", _A.BULK_LOAD, "tma"),
    "UTMASTG UTMAREDG UBLKCP.G UBLKRED": Behaviour("tma", _A.BULK_STORE, "tma"),
    "UTMAPF UBLKPF": Behaviour("tma", _A.BULK_PREFETCH, "tma"),
    "UTMACMDFLUSH": Behaviour("tma", _A.BULK_COMMIT, "tma", counter=("SB", 0)),
    "UTMACCTL UCCTL": Behaviour("tma", feature="tma"),
    "UCGABAR_ARV": Behaviour("barrier", _A.CLUSTER_ARRIVE, "clusters"),
    "UCGABAR_WAIT": Behaviour("barrier", _A.CLUSTER_WAIT, "clusters"),
    "STAS REDAS": Behaviour("shared", _A.MBARRIER_ARRIVE, "clusters"),
    "USETMAXREG": Behaviour("uniform", _A.SET_REGISTERS, "setmaxnreg"),
    "UTCHMMA UTCIMMA UTCQMMA UTCOMMA": Behaviour("tcgen05", _A.TMEM_MMA, "tcgen05"),
    "UTCCP UTCSHIFT": Behaviour("tcgen05", _A.TMEM_COPY, "tcgen05"),
    "UTCBAR": Behaviour("tcgen05", _A.TMEM_COMMIT, "tcgen05"),
    "UTCATOMSWS.FIND_AND_SET": Behaviour("tcgen05", _A.TMEM_ALLOCATE, "tcgen05"),
    "UTCATOMSWS.AND": Behaviour("tcgen05", _A.TMEM_FREE, "tcgen05"),
    "UTCATOMSWS": Behaviour("tcgen05", feature="tcgen05"),
    "LDTM LDT": Behaviour("tmem_load", feature="tcgen05"),
    "STTM STT": Behaviour("tmem_store", feature="tcgen05"),
}

OPCODES = {name: behaviour for names, behaviour in _TABLE.items() for name in names.split()}
"""Keyed by an opcode with as many leading modifiers as make a difference."""

_WIDE_TYPES = frozenset({"F64", "S64", "U64"})


def prefixes(mnemonic: str) -> list[str]:
    """`A.B.C`, `A.B` and `A`: the keys under which a table may list `A.B.C`."""
    words = mnemonic.split(".")
    return [".".join(words[:count]) for count in range(len(words), 0, -1)]


def behaviour_of(mnemonic: str) -> Behaviour | None:
    """What `mnemonic` does, or None if it is unknown."""
    known = mnemonic.replace(".2CTA", "")
    found = next((OPCODES[key] for key in prefixes(known) if key in OPCODES), None)
    if found and found.timing_class == "convert" and _WIDE_TYPES & set(mnemonic.split(".")):
        return Behaviour("convert_wide")
    return found

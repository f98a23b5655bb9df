"""Every opcode has a timing class, and what cannot be read is refused."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from smsim import InputError, load_machine
from smsim.isa import OPCODES, Control, parse_instruction
from smsim.isa.registers import REGISTER_IDS
from smsim.machine.timing import timing_of

# The compute opcodes of NVIDIA's "CUDA Binary Utilities", by the architecture that brought them.
INTRODUCED = {
    "sm_60": """FADD FCHK FCMP FFMA FMNMX FMUL FSET FSETP FSWZADD MUFU.RCP RRO DADD DFMA DMNMX DMUL
        DSET DSETP HADD2 HFMA2 HMUL2 HSET2 HSETP2 BFE BFI FLO IADD IADD3 ICMP IMAD IMADSP IMNMX IMUL
        ISCADD ISET ISETP LEA LOP LOP3 POPC SHF SHL SHR XMAD F2F F2I I2F I2I MOV PRMT SEL SHFL CSET
        CSETP PSET PSETP P2R R2P TEX TLD TLD4 TXQ TEXS TLD4S TLDS LD LDC LDG LDL LDS ST STG STL STS
        ATOM ATOMS RED CCTL CCTLL MEMBAR CCTLT SUATOM SULD SURED SUST BRA BRX JMP JMX SSY SYNC CAL
        JCAL PRET RET BRK PBK CONT PCNT EXIT PEXIT BPT NOP CS2R S2R B2R BAR R2B VOTE DEPBAR""",
    "sm_70": """FADD32I FFMA32I FMUL32I FSEL HADD2_32I HFMA2_32I HMMA HMUL2_32I BMSK BREV IABS
        IADD32I IDP IDP4A IMMA IMUL32I ISCADD32I LOP32I VABSDIFF VABSDIFF4 I2IP FRND MOV32I SGXT
        PLOP3 MATCH QSPC ATOMG ERRBAR TMML TXD BMOV BREAK BSSY BSYNC CALL KILL NANOSLEEP RPCMOV RTT
        WARPSYNC YIELD GETLMEMBASE LEPC PMTRIG SETCTAID SETLMEMBASE""",
    "sm_75": """BMMA MOVM LDSM R2UR S2UR UBMSK UBREV UCLEA UFLO UIADD3 UIMAD UISETP ULDC ULEA ULOP
        ULOP3 ULOP32I UMOV UP2UR UPLOP3 UPOPC UPRMT UPSETP UR2UP USEL USGXT USHF USHL USHR VOTEU
        BRXU JMXU MUFU.TANH""",
    "sm_80": "HMNMX2 DMMA I2FP F2IP F2FP LDGDEPBAR LDGSTS REDUX UF2FP",
    "sm_90": """VHMNMX VIADD VIADDMNMX VIMNMX VIMNMX3 FENCE LDGMC STSM STAS SYNCS.ARRIVE REDAS REDG
        UCGABAR_ARV UCGABAR_WAIT ULEPC USETMAXREG BGMMA.64x8x256 HGMMA.64x8x16 IGMMA.64x8x32
        QGMMA.64x8x32 WARPGROUP.ARRIVE WARPGROUPSET
        WARPGROUP.WAIT UBLKCP.S.G UBLKPF UBLKRED UTMACCTL UTMACMDFLUSH
        UTMALDG UTMAPF UTMAREDG UTMASTG ACQBULK CGAERRBAR ELECT ENDCOLLECTIVE PREEXIT""",
    "sm_100 and sm_120": """FADD2 FFMA2 FMUL2 FHADD FHFMA FMNMX3 OMMA QMMA CREDUX CS2UR LDCU UFADD
        UF2F UF2I UF2IP UFFMA UFMNMX UFMUL UFRND UFSEL UFSET UFSETP UI2F UI2FP UI2I UI2IP UIABS
        UIMNMX UMEMSETS UREDGR USTGR UVIADD UVIMNMX UVIRTCOUNT LDT LDTM STT STTM UTCATOMSWS UTCBAR
        UTCCP UTCHMMA UTCIMMA UTCOMMA UTCQMMA UTCSHIFT ACQSHMINIT UGETNEXTWORKID""",
}


@pytest.mark.parametrize("architecture", INTRODUCED)
def test_every_opcode_has_a_class(architecture):
    names = INTRODUCED[architecture].split()
    assert [name for name in names if parse_instruction(name).behaviour is None] == []


@pytest.mark.parametrize("architecture", ["sm_60", "sm_70", "sm_75", "sm_80", "sm_90"])
def test_hopper_times_everything_up_to_its_own(architecture):
    h100 = load_machine("h100")
    for name in INTRODUCED[architecture].split():
        assert timing_of(parse_instruction(name), h100).latency >= 1, name


@pytest.mark.parametrize(
    ("text", "near"),
    [
        ("MUFU.EXP R0, R1", "MUFU.EX2"),
        ("HMMA16.16816.F32 R0, R4, R8, R0", "HMMA"),
        ("FMA R0", "FFMA"),
    ],
)
def test_an_unknown_opcode_is_refused_with_near_matches(text, near):
    with pytest.raises(InputError, match=f"unknown opcode.*did you mean.*{near}"):
        timing_of(parse_instruction(text), load_machine("h100"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("FFMA R0 R1 R2", "separated by commas"),
        ("FFMA R0,, R1", "missing beside a comma"),
        ("FFMA R256, R1", "the last is R254"),
        ("FFMA x, R1", "registers are R0"),
        ("@R0 EXIT", "not a predicate"),
        ("LDG.E R0, [R2", "cannot read the operand"),
        ("HMMA.1699.F32 R0, R1", "not a matrix shape"),
        ("HGMMA.64x100x16 R0", "steps of 8"),
        ("NOP " + "R1," * 9000, "longer than"),
    ],
    ids=lambda value: value[:24],
)
def test_what_cannot_be_read_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_instruction(text)


def test_control_bits():
    load, use = Control.decode(0x000E280000002500), Control.decode(0x001FCA00078E0203)
    assert load == Control(4, yields=False, write_counter=0, read_counter=None, wait_mask=0)
    assert use == Control(5, yields=True, write_counter=None, read_counter=None, wait_mask=1)


MODIFIERS = "E 64 128 256 U8 F64 S64 F16 WIDE HI SP 16816 884 64x256x16 x128 2D STEP0 G RESULT"
PIECES = (
    "R0 R254 RZ UR62 P0 !PT PR B0 0x10 1e999 -1 c desc gdesc tmem [ ] + - | .64 , , { } ` ( ) ²"
)
TEXTS = st.builds(
    lambda name, modifiers, pieces: f"{'.'.join([name, *modifiers])} {''.join(pieces)}",
    st.sampled_from(sorted(OPCODES)),
    st.lists(st.sampled_from(MODIFIERS.split()), max_size=3),
    st.lists(st.sampled_from(PIECES.split()), max_size=10),
)


@pytest.mark.fuzz
@given(TEXTS | st.text(max_size=40))
def test_any_text_is_refused_or_names_real_registers(text):
    try:
        instruction = parse_instruction(text)
    except InputError:
        return
    assert all(0 <= register < REGISTER_IDS for register in instruction.reads + instruction.writes)
    assert instruction.results <= len(instruction.operands) == len(instruction.widths)


@pytest.mark.parametrize("modifier", MODIFIERS.split())
def test_an_opcode_without_operands_is_refused_or_names_no_register(modifier):
    for name in OPCODES:
        with suppress(InputError):
            assert parse_instruction(f"{name}.{modifier}").widths == ()

"""Numbers that NVIDIA's compiler, driver and hardware agree on."""

INSTRUCTION_BYTES = 16
RESERVED_SHARED_BYTES = 1024
"""The driver's own, at the start of each block's shared memory, from sm_80 on."""
PAIR_MBARRIER, PAIR_PARITY = 0x48, 0x50
"""Among them, where CUDA 13's `tcgen05.alloc` for a pair of blocks hands over the address. The code
sets up neither, and works only with one arrival a phase, and a parity of 1 in the first block.
"""
NAMED_BARRIERS = 16
"""In each block."""
MATRIX_ROW_BYTES = 16
"""At each address of `ldmatrix` and `stmatrix`."""

"""Any ready warp, with equal chances. The argument is the seed."""

from smsim.policies import NONE, Warps, first_after, size

DEFAULT = 0
MODULUS, MULTIPLIER = (1 << 31) - 1, 48271  # Park and Miller's generator


def pick(warps: Warps, ready: int) -> int:
    state = warps.scratch[0]
    if not state:  # each scheduler starts from its own point
        stream = warps.argument % MODULUS * MULTIPLIER + warps.age[first_after(ready, NONE)]
        state = stream % MODULUS * (MODULUS // 3) % (MODULUS - 1) + 1
    state = state * MULTIPLIER % MODULUS
    warps.scratch[0] = state
    for _ in range(state * size(ready) // MODULUS):
        ready &= ready - 1
    return first_after(ready, NONE)

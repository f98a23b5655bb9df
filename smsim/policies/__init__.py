"""What a scheduling policy is written with.

A policy is a function `pick(warps, ready)`. It returns one of the slots in the set `ready`, or
`NONE` to issue nothing in this cycle. Sets of slots are bit masks.
"""

from smsim.policies.builtin import BUILT_IN
from smsim.policies.slots import NONE, first_after, has, oldest, only, size, youngest
from smsim.policies.view import Pipe, Warps

__all__ = [
    "BUILT_IN",
    "NONE",
    "Pipe",
    "Warps",
    "first_after",
    "has",
    "oldest",
    "only",
    "size",
    "youngest",
]

"""The SM core as SimPy processes: a slow and readable specification of what the engine does.

It looks at every warp in every cycle, and shares no timing code with the engine. It models issue,
the scoreboard, pipes and their queues, barriers, shared memory, and global memory of a fixed
latency, and refuses the rest by name.
"""

from smsim.reference.run import run_reference

__all__ = ["run_reference"]

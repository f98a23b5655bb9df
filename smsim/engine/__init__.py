"""The timing model, compiled by numba. One module for each unit of the hardware.

`driver` is the way in. It has `program` and `setup` lay a kernel and a machine out as the records
of `state`, and calls `chip.advance` until the kernel ends. Everything below `chip` is compiled.
"""

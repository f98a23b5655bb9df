"""Kernels: registering them, asking about them, and launching them."""

from bisect import bisect_left
from functools import partial
from math import prod
from typing import NamedTuple

from smsim.cudart import toolkit
from smsim.cudart.api.device import MAX_BLOCK, MAX_GRID
from smsim.cudart.binaries import Binary, Function
from smsim.cudart.calls import Int, function_at, serves
from smsim.cudart.context import Context
from smsim.cudart.errors import CudaError, require
from smsim.cudart.streams import NodeKind, Stream, Work
from smsim.cudart.structures import FunctionAttributes, LaunchAttribute, LaunchConfiguration
from smsim.device.launch import Dim3, Launch
from smsim.device.program import USER_BANK
from smsim.errors import InputError
from smsim.inputs.targets import architecture
from smsim.machine import occupancy
from smsim.machine.placement import usable_sms

_PORTABLE_CLUSTER = 8


class Shape(NamedTuple):
    grid: Dim3
    block: Dim3
    shared_bytes: int
    cluster: Dim3 | None = None
    is_cooperative: bool = False
    is_dependent: bool = False


@serves("__cudaRegisterFatBinary", survives_faults=True)
def register_binary(context: Context, wrapper: int) -> int:
    (address,) = context.host.get(wrapper, "8xQ")
    return context.handle(Binary(context.host, address, context.machine.target))


@serves("__cudaRegisterFatBinaryEnd", "__cudaUnregisterFatBinary", survives_faults=True)
def end_binary(context: Context) -> None:
    """The second is a program's last call."""
    context.wait_for()


@serves("__cudaRegisterFunction", survives_faults=True)
def register_function(context: Context, binary: Binary, address: int, _: int, name: int) -> None:
    context.functions[address] = Function(binary, name)


@serves("__cudaGetKernel", "cudaGetKernel", "cudaGetFuncBySymbol", survives_faults=True)
def kernel_handle(context: Context, out: int, address: int) -> None:
    """A kernel's handle is its address in the program."""
    function_at(context, address)
    context.host.put(out, "Q", address)


@serves("cudaLaunchKernel", "__cudaLaunchKernel")
def launch(
    context: Context,
    function: Function,
    grid: Dim3,
    block: Dim3,
    arguments: int,
    shared_bytes: int,
    stream: Stream,
    is_cooperative: bool = False,
) -> None:
    shape = Shape(grid, block, shared_bytes, None, is_cooperative)
    stream.submit(NodeKind.KERNEL, launching(context, function, shape, arguments))


serves("cudaLaunchCooperativeKernel")(partial(launch, is_cooperative=True))


@serves("cudaLaunchKernelExC")
def launch_configured(context: Context, settings: int, function: Function, arguments: int) -> None:
    shape, stream = _configured(context, settings)
    work = launching(context, function, shape, arguments)
    context.behind(stream, Stream).submit(NodeKind.KERNEL, work)


def _configured(context: Context, address: int) -> tuple[Shape, int]:
    """Also gives the stream's handle."""
    asked = context.host.structure(address, LaunchConfiguration)
    shape = Shape(tuple(asked.grid), tuple(asked.block), asked.shared_bytes)
    known = toolkit.enumeration("cudaLaunchAttribute")
    for each in context.host.structure(asked.attributes, LaunchAttribute * asked.attribute_count):
        if each.id == known["ClusterDimension"]:
            shape = shape._replace(cluster=tuple(each.value[:3]))
        elif each.id == known["Cooperative"]:
            shape = shape._replace(is_cooperative=bool(each.value[0]))
        elif each.id == known["ProgrammaticStreamSerialization"]:
            shape = shape._replace(is_dependent=bool(each.value[0]))
    return shape, asked.stream


def launching(context: Context, function: Function, shape: Shape, arguments: int) -> Work:
    """It is checked and its arguments are read now. It runs when the work is called."""
    shape = shape._replace(cluster=shape.cluster or function.cluster)
    if shape.cluster == (1, 1, 1):
        shape = shape._replace(cluster=None)
    try:
        _check(context, function, shape)
    except CudaError as error:
        raise CudaError(error.name, f"{function.title}: {error.cause}") from None
    made = Launch(
        function.program,
        shape.grid,
        shape.block,
        _parameters(context, function, arguments),
        shape.cluster,
        shape.shared_bytes,
        shape.is_cooperative,
        start="dependent" if shape.is_dependent else "stream",
    )
    return partial(context.run, function, made)


def _parameters(context: Context, function: Function, arguments: int) -> bytes:
    layout = function.program.parameters
    pointers = context.host.get(arguments, f"{len(layout)}Q")
    values = context.host.read_each([(at, n) for at, (_, n) in zip(pointers, layout, strict=True)])
    data = bytearray(max(map(sum, layout), default=0))
    for (offset, size), value in zip(layout, values, strict=True):
        data[offset : offset + size] = value
    return bytes(data)


def _check(context: Context, function: Function, shape: Shape) -> None:
    machine, threads = context.machine, prod(shape.block)
    for what, sides, most in (("grid", shape.grid, MAX_GRID), ("block", shape.block, MAX_BLOCK)):
        fits = all(1 <= side <= limit for side, limit in zip(sides, most, strict=True))
        require(fits, "InvalidConfiguration", f"a {what} of {sides}; its sides are 1 to {most}")
    most_threads = machine.sm.max_threads_per_block
    cause = f"{threads:,} threads in a block; the most is {most_threads:,}"
    require(threads <= most_threads, "InvalidConfiguration", cause)
    cause = f"{threads:,} threads in a block are more than its __launch_bounds__"
    require(not function.bounds or threads <= prod(function.bounds), cause=cause)
    cause = (
        f"{shape.shared_bytes:,} bytes of dynamic shared memory; it may have "
        f"{function.max_dynamic_bytes:,} until cudaFuncSetAttribute allows more"
    )
    require(shape.shared_bytes <= function.max_dynamic_bytes, cause=cause)
    blocks = _resident(context, function, threads, shape.shared_bytes)
    cause = f"{threads:,} threads of {function.program.registers} registers do not fit in an SM"
    require(blocks, "LaunchOutOfResources", cause)
    if shape.cluster:
        size, most_blocks = prod(shape.cluster), _largest_cluster(context, function)
        cause = (
            f"a cluster of {shape.cluster}; it must divide the grid, and hold up to {most_blocks}"
        )
        divides = size and not any(map(int.__mod__, shape.grid, shape.cluster))
        require(divides and size <= most_blocks, "InvalidClusterSize", cause)
    if shape.is_cooperative:
        room = blocks * len(usable_sms(machine, prod(shape.cluster or ()), None))
        cause = f"{prod(shape.grid):,} blocks must be resident at once, and {room:,} can be"
        require(prod(shape.grid) <= room, "CooperativeLaunchTooLarge", cause)


def _resident(context: Context, function: Function, threads: int, dynamic_bytes: int) -> int:
    """How many blocks an SM holds."""
    program = function.program
    if dynamic_bytes > function.max_dynamic_bytes:
        return 0
    try:
        shared_bytes = program.static_shared_bytes + dynamic_bytes
        fit = occupancy(context.machine, threads, program.registers, shared_bytes, program.barriers)
    except InputError:
        return 0
    return fit.blocks_per_sm


def _largest_cluster(context: Context, function: Function) -> int:
    most = context.machine.asynchronous.max_cluster
    return most if function.allows_large_clusters else min(most, _PORTABLE_CLUSTER)


@serves(
    "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
    "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
)
def active_blocks(context: Context, out: int, function: Function, threads: Int, size: int) -> None:
    require(threads > 0)
    context.host.put(out, "i", _resident(context, function, threads, size))


@serves("cudaOccupancyAvailableDynamicSMemPerBlock")
def spare_shared(context: Context, out: int, function: Function, blocks: Int, threads: Int) -> None:
    sizes = range(function.max_dynamic_bytes + 1)
    fitting = bisect_left(
        sizes, True, key=lambda n: _resident(context, function, threads, n) < blocks
    )
    require(fitting and blocks > 0)
    context.host.put(out, "Q", fitting - 1)


@serves("cudaOccupancyMaxActiveClusters")
def active_clusters(context: Context, out: int, function: Function, settings: int) -> None:
    shape, _ = _configured(context, settings)
    size = prod(shape.cluster or function.cluster or (0,))
    require(1 <= size <= _largest_cluster(context, function), "InvalidClusterSize")
    blocks = _resident(context, function, prod(shape.block), shape.shared_bytes)
    context.host.put(out, "i", blocks * len(usable_sms(context.machine, size, None)) // size)


@serves("cudaOccupancyMaxPotentialClusterSize")
def largest_cluster(context: Context, out: int, function: Function) -> None:
    context.host.put(out, "i", _largest_cluster(context, function))


@serves("cudaFuncGetAttributes")
def attributes(context: Context, out: int, function: Function) -> None:
    program, sm = function.program, context.machine.sm
    sizes = range(sm.max_threads_per_block, 0, -sm.warp_size)
    fitting = next((threads for threads in sizes if _resident(context, function, threads, 0)), 0)
    constants = program.module.banks.get(USER_BANK)
    answer = FunctionAttributes(
        shared_bytes=program.static_shared_bytes,
        constant_bytes=constants.size if constants else 0,
        local_bytes=program.stack_bytes,
        max_threads=min(fitting, prod(function.bounds or (fitting,))),
        registers=program.registers,
        ptx_version=function.binary.virtual_architecture,
        binary_version=architecture(program.target),
        max_dynamic_bytes=function.max_dynamic_bytes,
        carveout=function.carveout,
        cluster=function.cluster or (0, 0, 0),
        allows_large_clusters=function.allows_large_clusters,
    )
    context.host.write(out, bytes(answer))


@serves("cudaFuncSetAttribute", "cudaKernelSetAttributeForDevice")
def set_attribute(context: Context, function: Function, attribute: Int, value: Int) -> None:
    names = {number: name for name, number in toolkit.enumeration("cudaFuncAttribute").items()}
    sides = ["RequiredClusterWidth", "RequiredClusterHeight", "RequiredClusterDepth"]
    match names.get(attribute):
        case "MaxDynamicSharedMemorySize":
            most = context.machine.shared.max_block_bytes - function.program.static_shared_bytes
            cause = f"{function.title} can have {most:,} bytes of dynamic shared memory"
            require(0 <= value <= most, cause=f"{cause} on {context.machine.name}, not {value:,}")
            function.asked_dynamic_bytes = value
        case "PreferredSharedMemoryCarveout":
            require(-1 <= value <= 100)
            function.carveout = value
            prefer_cache(context)
        case "NonPortableClusterSizeAllowed":
            function.allows_large_clusters = bool(value)
        case name if name in sides:
            function.asked_cluster[sides.index(name)] = value
        case None:
            raise CudaError("InvalidValue")


@serves("cudaFuncSetCacheConfig", "cudaDeviceSetCacheConfig")
def prefer_cache(context: Context) -> None:
    context.totals.note("L1 was split as the driver does by default, not as the program asked.")


@serves("cudaFuncGetName")
def function_name(context: Context, out: int, function: Function) -> None:
    context.host.put(out, "Q", function.name_address)


@serves("cudaFuncGetParamInfo")
def parameter(context: Context, function: Function, index: int, offset: int, size: int) -> None:
    require(index < len(function.program.parameters))
    for out, value in zip((offset, size), function.program.parameters[index], strict=True):
        if out:
            context.host.put(out, "Q", value)

"""Running the points of a sweep: on threads of this machine, or on a Dask cluster."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

from smsim.errors import InputError, SmsimError, missing_extra
from smsim.study.points import Point, Record, failure, run_point
from smsim.workload import Workload

_CONNECT_SECONDS = 15


class _Abandoned(Exception):
    """Ends a point whose result nobody waits for."""


def run_here(points: Sequence[Point], jobs: int | None) -> Iterator[tuple[Point, Record]]:
    """The engine releases the GIL, and threads share each kernel's one execution."""
    from joblib import Parallel, delayed

    stopped = threading.Event()

    def check(_done: int, _share: float | None) -> None:
        if stopped.is_set():
            raise _Abandoned

    def run(point: Point) -> tuple[Point, Record]:
        assert point.workload
        return point, run_point(point.workload, point.options, check)

    pool = Parallel(jobs or -1, backend="threading", batch_size=1, return_as="generator_unordered")
    try:
        yield from pool(map(delayed(run), points))
    finally:
        stopped.set()


def run_on_cluster(points: Sequence[Point], address: str) -> Iterator[tuple[Point, Record]]:
    """Workloads, machines and policies travel with the job, so workers need only smsim."""
    try:
        from dask.distributed import Client, as_completed
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        sent: dict[Workload, Any] = {}
        futures = {}
        for point in points:
            assert point.workload
            try:
                if point.workload not in sent:
                    sent[point.workload] = client.submit(_same, point.workload.frozen(), pure=False)
                futures[
                    client.submit(_run_packed, sent[point.workload], _packed(point), pure=False)
                ] = point
            except SmsimError as error:
                yield point, failure(error)
        for future in as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except Exception as error:  # a worker died, or lacks smsim
                yield futures[future], failure(error)


def _same(workload: Workload) -> Workload:
    return workload


def _packed(point: Point) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(point.options))


def _run_packed(workload: Workload, options: bytes) -> Record:
    import pickle

    return run_point(workload, pickle.loads(options))

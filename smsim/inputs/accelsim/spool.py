"""Where scanned pieces wait until their blocks are asked for."""

import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from smsim.errors import InputError
from smsim.jit.records import Ints, Words

MEMORY_BUDGET_BYTES = 32 << 20
"""Beyond this, the spool is a temporary file."""


class Spool:
    """Words that all the kernels of a workload share. Safe to use from several threads."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BUDGET_BYTES, prefix="smsim-")  # noqa: SIM115
        self._lock = threading.Lock()
        self._length = 0
        weakref.finalize(self, self._file.close)

    def append(self, words: Words) -> int:
        """Returns where they start."""
        with self._held():
            start, self._length = self._length, self._length + len(words)
            self._file.seek(4 * start)
            self._file.write(words.data)
        return start

    def gather(self, starts: Ints, lengths: Ints) -> Words:
        """Several ranges, end to end. Ranges that touch are read at once."""
        ends = np.cumsum(lengths)
        words = np.empty(ends[-1], np.uint32)
        firsts = np.flatnonzero(np.append(True, starts[1:] != (starts + lengths)[:-1]))
        targets = np.split(words, (ends - lengths)[firsts[1:]])
        with self._held():
            for start, target in zip(starts[firsts].tolist(), targets, strict=True):
                self._file.seek(4 * start)
                self._file.readinto(target.data)
        return words

    @contextmanager
    def _held(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise InputError(f"cannot spool the trace to a temporary file: {error}") from None


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The indices of several ranges, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)

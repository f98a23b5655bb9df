"""Whether the blocks of a launch keep to data of their own, although they find some of it in L2.

If they do, and use all of it, then a share of the blocks uses just that share of each buffer.
"""

import numpy as np
from numpy.typing import NDArray

from smsim.device.launch import Launch
from smsim.engine.contents import Contents, distinct
from smsim.run.aftermath import lines_of
from smsim.run.scouts import Untrusted

_AMISS = 0.05
"""Of the buffers that are used, or of the whole chip's L2 if that is more."""
_LOOKS = 3
"""In as many accesses as L2 has lines, so that it loses none unseen."""


class Coverage:
    """The lines that a `share` of the blocks use in an `l2` which has that share too."""

    def __init__(self, launch: Launch, share: float, l2: Contents) -> None:
        spans = [lines_of(address, buffer.nbytes) for _, address, buffer in launch.regions]
        self._bounds = np.array([(span.start, span.stop) for span in spans]).reshape(-1, 2)
        self._share, self._moment, self._lines = share, l2.moment, np.zeros(0, np.int64)

    def watch(self, l2: Contents) -> None:
        """At each pause."""
        if _LOOKS * (l2.moment - self._moment) > l2.capacity:
            _check(self._surplus(l2).clip(0))

    def finish(self, l2: Contents) -> None:
        """A buffer that is used only in part could hide that its lines are shared."""
        _check(np.abs(self._surplus(l2)))

    def _surplus(self, l2: Contents) -> NDArray[np.float64]:
        """What all blocks would have used of each buffer by now, beyond its size."""
        used, self._moment = l2.used_since(self._moment).lines, l2.moment
        self._lines = distinct(np.concatenate([self._lines, used]))
        counts = np.diff(self._lines.searchsorted(self._bounds))[:, 0]
        sizes = np.diff(self._bounds)[:, 0] * (counts > 0)
        whole = max(sizes.sum(), l2.capacity / self._share)
        return np.asarray((counts / self._share - sizes) / whole)


def _check(amiss: NDArray[np.float64]) -> None:
    if amiss.sum() > _AMISS:
        raise Untrusted("its blocks may share data")

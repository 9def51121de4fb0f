"""Count the learners who move between each pair of profiles, in memory that draws do not grow."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from cdmjax.kernels.profiles import permute


class Moves(NamedTuple):
    """The mean number of learners on each move that occurred. At time 0, `before` is 0."""

    time: Int[np.ndarray, " moves"]
    before: Int[np.ndarray, " moves"]
    after: Int[np.ndarray, " moves"]
    learners: Float[np.ndarray, " moves"]


class Tally:
    """A sparse table of (chain, time, profile before, profile after), for one data set."""

    def __init__(self, chains: int, times: int, attributes: int) -> None:
        self._shape = (chains, times, 2**attributes, 2**attributes)
        self.clear()

    def clear(self) -> None:
        """Forget all counts."""
        self._cells = np.empty(0, np.int64)
        self._counts = np.empty(0)
        self._snapshots = 0

    def add(self, snapshots: Int[np.ndarray, "1 chains snapshots times learners"]) -> None:
        """Count some draws of the paths."""
        _, times, classes, _ = self._shape
        for chain, paths in enumerate(np.asarray(snapshots[0])):
            cells = paths + (chain * times + np.arange(times)[:, None]) * classes**2
            cells[:, 1:] += paths[:, :-1].astype(np.int64) * classes
            self._merge(*np.unique(cells, return_counts=True))
            self._snapshots += len(paths)

    def relabel(self, order: Int[np.ndarray, "1 chains times attributes"]) -> None:
        """Rename each chain's attributes, by an order that is the same at all times."""
        chain, time, *profiles = np.unravel_index(self._cells, self._shape)
        before, after = (permute(codes[:, None], order[0, chain, 0])[:, 0] for codes in profiles)
        self._cells = np.ravel_multi_index((chain, time, before, after), self._shape)

    def moves(self) -> Moves:
        """Pool the chains."""
        pooled = self._cells % math.prod(self._shape[1:])
        cells, index = np.unique(pooled, return_inverse=True)
        learners = np.bincount(index, self._counts) / self._snapshots
        time, before, after = np.unravel_index(cells, self._shape[1:])
        return Moves(time, before, after, learners)

    def _merge(self, cells: Int[np.ndarray, " n"], counts: Int[np.ndarray, " n"]) -> None:
        self._cells, index = np.unique(np.concatenate([self._cells, cells]), return_inverse=True)
        self._counts = np.bincount(index, np.concatenate([self._counts, counts]))

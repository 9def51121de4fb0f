"""Keep an attribute's name the same across times and across chains.

An *order* renames attributes: the new k at time t is the old `order[t, k]`. It only ever
exchanges twins, which are attributes that the given cells of Q do not tell apart.
"""

__lazy_modules__ = ["scipy.optimize"]

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.optimize import linear_sum_assignment

from cdmjax.kernels.profiles import AnyArray

type Twins = Bool[np.ndarray, "#times attributes attributes"]
type Mastery = Float[AnyArray, "*batch times attributes learners"]
type Order = Int[np.ndarray, "*batch times attributes"]


def correlation(
    first: Float[AnyArray, "*batch attributes n"], second: Float[AnyArray, "*batch attributes n"]
) -> Float[np.ndarray, "*batch attributes attributes"]:
    """Correlate every attribute of `first` with every attribute of `second`."""

    def unit(values: AnyArray) -> AnyArray:
        centred = values - values.mean(axis=-1, keepdims=True)
        return centred / ((centred**2).sum(axis=-1, keepdims=True) + 1e-12) ** 0.5

    return np.asarray(unit(first) @ unit(second).mT)


def match(
    affinity: Float[np.ndarray, "*batch attributes attributes"],
    allowed: Bool[np.ndarray, "*#batch attributes attributes"],
) -> Int[np.ndarray, "*batch attributes"]:
    """Give each row its own allowed column, with the greatest total affinity."""
    cost = np.where(allowed, -affinity, np.inf)
    columns: Order = cost.argmin(axis=-1).astype(np.int32)
    contested = (np.sort(columns) != np.arange(cost.shape[-1])).any(axis=-1)
    for index in map(tuple, np.argwhere(contested)):
        columns[index] = linear_sum_assignment(cost[index])[1]
    return columns


def nearest_mean(
    rows: Int[AnyArray, "data_sets draws rows"], twins: Bool[np.ndarray, "attributes attributes"]
) -> Int[np.ndarray, "data_sets draws attributes"]:
    """Name each draw's columns of Q after the nearest columns of the mean Q. A tie moves none."""
    xp, names = rows.__array_namespace__(), range(len(twins))
    mean = xp.stack([(rows >> k & 1).mean(axis=1, dtype=np.float32) for k in names], axis=-1)
    columns = ((rows >> k & 1).astype(np.float32) for k in names)
    affinity = np.stack([column @ (mean - 0.5) for column in columns], axis=-1)
    return match(affinity + 1e-3 * np.eye(len(twins)), twins)


def link_times(mastery: Mastery, twins: Twins) -> Order:
    """Name each time's attributes after those of its neighbour that they resemble most.

    The work goes outwards from the time whose names the given cells pin best.
    """
    *batch, times, attributes, _ = mastery.shape
    order = np.tile(np.arange(attributes, dtype=np.int32), (*batch, times, 1))
    anchor = int(twins.sum(axis=(1, 2)).argmin())
    for time in (*range(anchor + 1, times), *range(anchor - 1, -1, -1)):
        named = time - 1 if time > anchor else time + 1
        affinity = correlation(mastery[..., named, :, :], mastery[..., time, :, :])
        affinity = np.take_along_axis(affinity, order[..., named, :, None], axis=-2)
        order[..., time, :] = match(affinity, twins[time])
    return order


def align(mastery: Mastery, reference: Mastery, twins: Twins) -> Order:
    """Name attributes after those of a reference, by one order for all times."""
    affinity = correlation(reference, mastery).sum(axis=-3)
    order = match(affinity, twins.all(axis=0))
    return np.repeat(order[..., None, :], mastery.shape[-3], axis=-2)

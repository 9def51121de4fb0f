"""Rank-normalised split R-hat and bulk ESS, after Vehtari et al. (2021).

ArviZ computes the same one parameter at a time, which takes longer than the sampling does. These
run on all parameters at once, in NumPy or on the device, and are tested against ArviZ.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri

from cdmjax.kernels.profiles import AnyArray

MAX_RHAT = 1.01
MIN_ESS = 400

_VALUES_AT_ONCE = 2**24


class Diagnostics(NamedTuple):
    """Of each parameter."""

    rhat: Float[np.ndarray, "*shape"]
    ess: Float[np.ndarray, "*shape"]


def diagnose(draws: Float[AnyArray, "data_sets chains draws *shape"]) -> Diagnostics:
    """Diagnose every parameter of every data set. A chain needs at least four draws."""
    xp = draws.__array_namespace__()
    data_sets, chains, length, *shape = draws.shape
    half = length // 2
    halves = xp.concat([draws[:, :, :half], draws[:, :, -half:]], axis=1)
    pooled = xp.moveaxis(halves.reshape(data_sets, 2 * chains * half, math.prod(shape)), 1, -1)
    pooled = pooled.reshape(-1, pooled.shape[-1])
    rhat, ess = np.empty((2, len(pooled)))
    size = max(1, _VALUES_AT_ONCE // pooled.shape[-1])
    for start in range(0, len(pooled), size):
        part = np.s_[start : start + size]
        values = pooled[part] + 0  # a contiguous copy
        distances = xp.abs(values - xp.median(values, axis=-1, keepdims=True))
        bulk, tail = (_scores(x).reshape(-1, 2 * chains, half) for x in (values, distances))
        rhat[part], ess[part] = xp.maximum(_rhat(bulk), _rhat(tail)), _ess(bulk)
    return Diagnostics(rhat.reshape(data_sets, *shape), ess.reshape(data_sets, *shape))


def _scores(values: Float[AnyArray, "parameters n"]) -> Float[AnyArray, "parameters n"]:
    """Replace values by the normal quantiles of their ranks."""
    xp, n = values.__array_namespace__(), values.shape[-1]
    quantiles = ndtri((np.arange(n) + 5 / 8) / (n + 1 / 4)).astype(np.float32)
    order = xp.argsort(values, axis=-1, stable=False)
    if xp is not np:
        return xp.put_along_axis(values, order, quantiles, axis=-1, inplace=False)
    scores = np.empty(values.shape, np.float32)
    np.put_along_axis(scores, order, quantiles, axis=-1)
    return scores


def _variances(chains: Float[AnyArray, "parameters chains draws"]) -> tuple[AnyArray, AnyArray]:
    """Give the variance within chains, and the estimate of the posterior variance."""
    length = chains.shape[-1]
    within = chains.var(axis=-1, ddof=1).mean(axis=-1)
    return within, within * (length - 1) / length + chains.mean(axis=-1).var(axis=-1, ddof=1)


def _rhat(chains: Float[AnyArray, "parameters chains draws"]) -> Float[AnyArray, " parameters"]:
    within, total = _variances(chains)
    return (total / within) ** 0.5


def _ess(chains: Float[AnyArray, "parameters chains draws"]) -> Float[AnyArray, " parameters"]:
    """Sum autocorrelations by Geyer's initial monotone sequence."""
    xp, (_, count, length) = chains.__array_namespace__(), chains.shape
    size = 2 ** (2 * length - 1).bit_length()
    spectrum = xp.fft.rfft(chains - chains.mean(axis=-1, keepdims=True), size)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = xp.fft.irfft(power, size)[:, : length // 2 * 2] / length
    within, total = _variances(chains)
    rho = 1 - (within[:, None] - covariance) / total[:, None]
    rho = xp.where(xp.arange(rho.shape[1]) == 0, 1, rho)
    pairs = xp.minimum.accumulate(rho[:, ::2] + rho[:, 1::2], axis=-1)
    first_unused = xp.arange(pairs.shape[1]) == (pairs > 0).sum(axis=-1, keepdims=True)
    spare = xp.maximum((rho[:, ::2] * first_unused).sum(axis=-1), 0)
    time = 2 * xp.maximum(pairs, 0).sum(axis=-1) - 1 + spare
    return count * length / xp.maximum(time, 1 / math.log10(count * length))

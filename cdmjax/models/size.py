"""Rough costs of a model, from its shape alone."""

from typing import NamedTuple


class Size(NamedTuple):
    """The lengths of a model's axes."""

    times: int
    items: int
    learners: int
    attributes: int
    terms: int


def sweep_work(size: Size) -> int:
    """Measure the cost of a sweep, in units of about half a nanosecond on one core."""
    classes = 2**size.attributes
    filtering = classes * (size.items / 16 + size.attributes + 2)
    regressions = size.attributes * (8 + size.terms**2 / 16)
    each_time = size.learners * (filtering + regressions) + 30 * size.items * classes
    return int(40_000 + size.times * each_time)


def working_bytes(size: Size, chains: int, draws: int) -> int:
    """Estimate the memory for the data, for `chains` running at once, and for the kept draws."""
    data = size.times * size.items * 24 + size.terms**2 * 6
    each_chain = size.times * ((16 << size.attributes) + size.attributes * 160)
    each_draw = 16 * (size.times * (3 * size.items + 2 * size.attributes * size.terms))
    return size.learners * (data + chains * each_chain) + draws * each_draw

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

from cdmjax.studies.fingerprints import fingerprint

LEVEL = 0


def helper():
    return LEVEL


def through_a_helper():
    return np.abs(helper()) or through_a_helper()


@dataclass
class Scaled:
    level: int

    def __call__(self):
        return self.level


@pytest.mark.parametrize(
    "make",
    [
        lambda level: lambda: level,
        lambda level: lambda given=level: given,
        lambda level: partial(np.add, np.r_[np.zeros(2000), level, np.zeros(2000)]),
        lambda level: Scaled(level),
        lambda level: Scaled(level).__call__,
    ],
)
def test_the_values_that_a_function_holds_count(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_a_constant_that_a_helper_reads_counts(monkeypatch):
    before = fingerprint(through_a_helper)
    monkeypatch.setitem(globals(), "LEVEL", 1)
    assert fingerprint(through_a_helper) != before

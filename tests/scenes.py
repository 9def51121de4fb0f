"""Small data sets and studies that several test files use, and a way to run the command."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest

import cdmjax
from cdmjax.simulation.files import tables
from cdmjax.simulation.population import parse_q

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")

Q = parse_q(["10 01 11 10 01 11 10 01", "01 10 10 11 01 10 01 11"])

STUDY = """
seed = 3
replicates = 3

[factors]
guess = [0.1, 0.3]

[generate]
learners = 120
q = "10 01 11 10 01 11 10 01"
initial = [[0, 1], [0, -1]]
gain = [[[0, 0.5], [0, 0]]]
guess = "{guess}"

[fit]
loss = "none"
chains = 2
warmup = 200
draws = 100
"""


@cache
def classroom(gain=-0.5, loss=-3.0):
    """Give a sample of 400 learners at two times with two attributes, and its tables."""
    population = cdmjax.Population(
        400,
        Q,
        initial=np.array([[0.0, 1.0], [-0.3, 0.0]]),
        gain=np.array([[[gain, 0.0], [gain, 0.0]]]),
        loss=np.array([[[loss, 0.0], [loss, 0.0]]]),
    )
    sample = jax.device_get(population.draw(jax.random.key(5)))
    return sample, tables(sample)


def start(*arguments, **environment):
    """Start the command in a process of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "cdmjax", *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def command(*arguments, **environment):
    """Run the command, and give its exit status, its output and its errors."""
    process = start(*arguments, **environment)
    output, errors = process.communicate()
    return process.returncode, output, errors

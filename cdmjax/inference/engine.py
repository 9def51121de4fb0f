"""Run the compiled programs for many data sets and chains, in the way that suits the device.

Arrays here have the leading axes (data sets, chains). On a CPU a wide `vmap` is slower than one
chain at a time, so each chain is a call from a thread, and results are NumPy arrays. On a GPU
all chains are one call, sharded by data set over the devices, and results stay there.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jaxtyping import Bool

from cdmjax.inference.block import (
    CAPACITY,
    SNAPSHOTS,
    Block,
    Chain,
    Plan,
    Start,
    run_block,
    start_chain,
)
from cdmjax.kernels.profiles import AnyArray
from cdmjax.models.model import Model
from cdmjax.models.size import sweep_work

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_backend_optimization_level": 1,  # as fast to run, and a fifth faster to compile
}

_BLOCK_WORK = 2e9
"""The `sweep_work` of a block: about a second, so that progress and Ctrl-C respond."""

_BY_DATA_SET = jax.P("data")
_COMPILING = threading.Lock()


def cores() -> int:
    """Count the cores that this process may use."""
    return getattr(os, "process_cpu_count", os.cpu_count)() or 1  # GPU machines run Python 3.12


def stack[T](trees: Sequence[T]) -> T:
    """Give pytrees a common leading axis."""
    stacked: T = jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
    return stacked


def select[T](tree: T, index: Any) -> T:
    """Index every array of a pytree."""
    part: T = jax.tree.map(lambda leaf: leaf[index], tree)
    return part


def where[T](chosen: Bool[np.ndarray, "..."], new: T, old: T) -> T:
    """Choose between two pytrees along their leading axes."""

    def pick(new: AnyArray, old: AnyArray) -> AnyArray:
        mask = chosen.reshape(*chosen.shape, *[1] * (new.ndim - chosen.ndim))
        return new.__array_namespace__().where(mask, new, old)

    picked: T = new if chosen.all() else jax.tree.map(pick, new, old)
    return picked


@cache
def _threads(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="cdmjax")


@cache
def program_of(function: Callable[..., Any], mesh: Mesh | None) -> Any:
    """Compile `function(model, per_chain, *shared)`, for one chain or for all on a mesh."""
    if mesh is None:
        return jax.jit(function, compiler_options=_CPU_OPTIONS)

    def everywhere(models: Model, per_chain: Any, *shared: Any) -> Any:
        def one_data_set(model: Model, chains: Any) -> Any:
            return jax.vmap(lambda chain: function(model, chain, *shared))(chains)

        return jax.vmap(one_data_set)(models, per_chain)

    def sharded(models: Model, per_chain: Any, *shared: Any) -> Any:
        specs = (_BY_DATA_SET, _BY_DATA_SET, *(jax.P() for _ in shared))
        mapped = jax.shard_map(
            everywhere, mesh=mesh, in_specs=specs, out_specs=_BY_DATA_SET, check_vma=False
        )
        return mapped(models, per_chain, *shared)

    return jax.jit(sharded)


class Engine:
    """Models of one shape, with the same given cells of Q, ready to run."""

    def __init__(
        self,
        models: Model,
        *,
        devices: Sequence[Any] | None = None,
        workers: int | None = None,
        on_sweeps: Callable[[int], None] | None = None,
    ) -> None:
        """Take models stacked on a leading axis.

        Given `devices`, chains are vectorised, and the data sets must divide among them.
        Otherwise chains run on the CPU, from `workers` threads.
        """
        self.mesh = Mesh(np.array(devices), ("data",)) if devices else None
        self.devices = devices or jax.devices("cpu")
        models = models if devices else jax.device_get(models)
        self.model: Model = jax.device_get(select(models, 0))
        """The first model, for what all have in common."""
        self.valid_rows = np.asarray(models.measurement.pattern.valid)
        """For each data set, a Q to start from."""
        self.workers = workers or cores()
        self.on_sweeps = on_sweeps
        self.sweeps = 0
        """Of one chain, so far."""
        self.compile_seconds = 0.0
        self._compiled: set[Callable[..., Any]] = set()
        self._models: Any = (
            jax.device_put(
                [select(models, i) for i in range(len(self.valid_rows))], self.devices[0]
            )
            if self.mesh is None
            else jax.device_put(models, NamedSharding(self.mesh, _BY_DATA_SET))
        )

    def draws_per_block(self, thin: int) -> int:
        """Choose a block's length from the shapes alone, so that a seed fixes the result."""
        return max(1, min(CAPACITY, int(_BLOCK_WORK / (sweep_work(self.model.size) * thin))))

    def start(self, starts: Start) -> Chain:
        """Start every chain."""
        chains: Chain = self._run(start_chain, starts)
        return chains

    def block(self, chains: Chain, plan: Plan) -> tuple[Chain, Block]:
        """Run a block of every chain, and return the part of it that is filled."""
        chains, block = self._run(run_block, chains, jax.tree.map(np.asarray, plan))
        self.sweeps += plan.draws * plan.thin
        if self.on_sweeps:
            self.on_sweeps(plan.draws * plan.thin)
        filled = np.s_[:, :, : plan.draws]
        return chains, Block(
            select(block.parameters, filled),
            block.log_likelihood[filled],
            block.mastered,
            block.snapshots[:, :, : min(plan.draws, SNAPSHOTS)],
        )

    def _run(self, function: Callable[..., Any], per_chain: Any, *shared: Any) -> Any:
        program = program_of(function, self.mesh)
        if self.mesh is not None:
            per_chain = jax.device_put(per_chain, NamedSharding(self.mesh, _BY_DATA_SET))
            self._compile(function, self._models, per_chain, *shared)
            return jax.block_until_ready(program(self._models, per_chain, *shared))

        def one(index: tuple[int, ...]) -> Any:
            return jax.tree.map(
                np.asarray, program(self._models[index[0]], select(per_chain, index), *shared)
            )

        shape = per_chain.key.shape[:2]
        self._compile(function, self._models[0], select(per_chain, (0, 0)), *shared)
        run = map if self.workers == 1 else _threads(self.workers).map
        results = stack(list(run(one, np.ndindex(shape))))
        return jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[1:]), results)

    def _compile(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Compile ahead of the first call: once for all threads, and timed apart from sampling."""
        if function not in self._compiled:
            began = time.perf_counter()
            with _COMPILING:
                program_of(function, self.mesh).lower(*arguments).compile()
            self.compile_seconds += time.perf_counter() - began
            self._compiled.add(function)

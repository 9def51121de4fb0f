import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh, NamedSharding
from oracles import keys, q_cells

from cdmjax.inference.block import Plan, Start, run_block, start_chain
from cdmjax.inference.engine import program_of, stack
from cdmjax.models.assemble import Specification, assemble

DEVICES, CHAINS = 4, 3


@pytest.mark.parametrize("structure", ["independent", "saturated"])
def test_the_sharded_programs_lower_for_cuda_and_devices_never_wait_for_each_other(structure):
    answers = np.random.default_rng(0).integers(-1, 2, (DEVICES, 2, 5, 9))
    q = q_cells(*["?? " * 5] * 2)
    models = stack([assemble(one, np.ones((9, 2)), q, Specification(structure)) for one in answers])
    rows = models.measurement.pattern.valid[:, None].repeat(CHAINS, axis=1)
    starts = Start(keys(0, DEVICES, CHAINS), rows[..., 0, 0], rows, rows[..., :1])
    mesh = AbstractMesh((DEVICES,), ("data",))

    def sharded(tree):
        place = NamedSharding(mesh, jax.P("data"))
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place), tree)

    models, starts = sharded((models, starts))
    chains = sharded(jax.eval_shape(program_of(start_chain, mesh), models, starts))
    for function, arguments in (start_chain, [starts]), (run_block, [chains, Plan(5)]):
        traced = program_of(function, mesh).trace(models, *arguments)
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
        assert f"num_partitions = {DEVICES}" in text
        assert not any(word in text for word in ("all_reduce", "all_gather", "callback"))

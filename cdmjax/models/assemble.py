"""Put a `Model` together from plain arrays."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Float, Int

from cdmjax.kernels import logistic
from cdmjax.kernels.profiles import pack
from cdmjax.kernels.responses import Responses
from cdmjax.models.measurement.dina import Dina
from cdmjax.models.model import Model
from cdmjax.models.q_pattern import QCells, pattern_of
from cdmjax.models.structure.base import Structure
from cdmjax.models.structure.independent import Independent
from cdmjax.models.structure.regressions import Regressions, list_stages
from cdmjax.models.structure.saturated import Saturated
from cdmjax.priors import Priors

type Answers = Int[np.ndarray, "times items learners"]
"""1 for right, 0 for wrong and −1 for missing."""


@dataclass(frozen=True)
class Specification:
    """The choices that define a model, apart from Q."""

    structure: str = "independent"
    loss: str = "soft"
    tie_items: bool = False
    priors: Priors = field(default_factory=Priors)


def assemble(
    answers: Answers,
    covariates: Float[np.ndarray, "learners terms"],
    q: QCells,
    specification: Specification,
) -> Model:
    """Build the model. Its arrays are NumPy's, and nothing is compiled or put on a device.

    Tied items need a Q with one time.
    """
    seen = answers >= 0
    complete = (seen == seen[..., :1]).all()
    responses = Responses.of(answers == 1, seen[..., :1] if complete else seen)
    priors = specification.priors
    present = seen.any(axis=2)
    measurement = Dina(
        pattern_of(q),
        present.any(axis=0, keepdims=True) if specification.tie_items else present,
        guess_prior=np.array(priors.guess, np.float32),
        slip_prior=np.array(priors.slip, np.float32),
        density_prior=np.array(priors.density, np.float32),
        estimates_q=bool((q < 0).any()),
    )
    informative = np.logical_or.accumulate(measured(seen, q)[::-1])[::-1]
    return Model(responses, measurement, _structure(covariates, informative, specification))


def measured(
    seen: Bool[np.ndarray, "times items learners"], q: QCells
) -> Bool[np.ndarray, "times attributes learners"]:
    """Mark where a learner answered an item that needs the attribute, or may."""
    return np.asarray((q != 0).mT.astype(np.float32) @ seen > 0)


def _structure(
    covariates: Float[np.ndarray, "learners terms"],
    informative: Bool[np.ndarray, "times attributes learners"],
    specification: Specification,
) -> Structure:
    priors, terms = specification.priors, covariates.shape[1]
    saturated = specification.structure == "saturated"
    stages = list_stages(len(informative), initial=not saturated, loss=specification.loss == "soft")
    normals = np.empty((len(stages), 1, terms, 2), np.float32)
    for normal, stage in zip(normals, stages, strict=True):
        normal[:, 0] = getattr(priors, f"{stage.process}_intercept")
        normal[:, 1:] = getattr(priors, f"{stage.process}_slope")
    regressions = Regressions(
        logistic.Design.of(covariates.astype(np.float32)),
        logistic.Normal(normals[..., 0], normals[..., 1] ** -2),
        pack(informative),
        informative.shape[1],
        stages,
    )
    if saturated:
        return Saturated(regressions, np.array(priors.profiles, np.float32))
    return Independent(regressions)

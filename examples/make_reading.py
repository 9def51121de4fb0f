"""Write `reading/`: synthetic data in the shape of section 4 of Ma et al.

263 learners answer six items on two attributes in each of two years, and have twelve covariates.
The covariates' margins follow the paper's Tables 1 and 2. Every value is simulated.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

LEARNERS = 263
Q = {
    "year 1": [[1, 0], [1, 0], [1, 0], [0, 1], [0, 1], [0, 1]],
    "year 2": [[1, 0], [1, 0], [1, 1], [0, 1], [0, 1], [1, 1]],
}
LEVELS = {
    "english_learner": {"no": 196, "yes": 67},
    "special_needs": {"no": 233, "yes": 30},
    "gender": {"female": 117, "male": 146},
    "race": {"AS": 15, "B": 34, "H": 63, "M": 27, "W": 58, "NS": 47, "other": 3, "": 16},
    "engagement": {"high vocabulary": 142, "high decoding": 26, "balanced": 95},
    "literacy": {"above": 53, "at": 57, "below": 38, "well below": 75, "NA": 40},
}


def main(folder: Path) -> None:
    rng = np.random.default_rng(263)
    learners = pd.DataFrame({"learner": [f"S{i:03}" for i in range(1, LEARNERS + 1)]})
    for game, attempts, seconds in ("decoding", 2.1, 2.1), ("vocabulary", 2.4, 1.8):
        learners[f"levels_{game}"] = rng.binomial(3, 0.6, LEARNERS)
        learners[f"reattempts_{game}"] = rng.gamma(2.4, attempts / 2.4, LEARNERS).round(1)
        learners[f"response_time_{game}"] = rng.gamma(8, seconds / 8, LEARNERS).round(2)
    for column, counts in LEVELS.items():
        learners[column] = rng.permutation(np.repeat(list(counts), list(counts.values())))

    levels = learners[["levels_decoding", "levels_vocabulary"]].to_numpy() - 1.8
    reattempts = learners[["reattempts_decoding", "reattempts_vocabulary"]].to_numpy() - 2.2
    literacy = learners["literacy"].map({"above": 1.0, "well below": -1.0}).fillna(0).to_numpy()
    first = rng.random((LEARNERS, 2)) < expit(-0.3 + levels + literacy[:, None])
    second = rng.random((LEARNERS, 2)) < np.where(first, 0.95, expit(-0.5 * reattempts))
    years = []
    for (year, q), held in zip(Q.items(), (first, second), strict=True):
        guess, slip = rng.uniform(0.05, 0.2, (2, len(q)))
        chance = np.where(~held @ np.array(q).T == 0, 1 - slip, guess)
        answers = pd.DataFrame(rng.binomial(1, chance), columns=[f"item{j}" for j in range(1, 7)])
        years.append(learners[["learner"]].assign(time=year).join(answers))
    folder.mkdir(exist_ok=True)
    pd.concat(years).to_csv(folder / "responses.csv", index=False, lineterminator="\n")
    learners.to_csv(folder / "learners.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main(Path(__file__).with_name("reading"))

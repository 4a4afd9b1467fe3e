"""The tests that come beside a model's own: between strata, between two groups, and of a trend."""

from functools import partial

import numpy as np
from trials import Background, Cells, Outcome, as_study, outcome, plant

import netewas as ne

N_SAMPLES = 100


def with_gaps(values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(values.shape) < share, np.nan, values)


def strata(background: Background, n_strata: int, gaps: float, rng: np.random.Generator) -> Outcome:
    """Other CpGs have one effect in all strata, which is no difference."""
    values = background(rng, N_SAMPLES)
    n = values.shape[1]
    stratum, status = np.arange(n) // 2 % 3 % n_strata, np.arange(n) % 2
    values = plant(values, status, rng)[0]
    values, true = plant(values, (status - 0.5) * ((stratum == 1) - np.mean(stratum == 1)), rng)
    values, sheet = with_gaps(values, gaps, rng), {"y": status, "stratum": stratum}
    studies = {
        str(own): as_study(values, sheet, status="y", case=1, where={"stratum": own})
        for own in range(n_strata)
    }
    return outcome(ne.ewas(studies, n_jobs=1).differences, true)


def groups(background: Background, contrast: str, gaps: float, rng: np.random.Generator) -> Outcome:
    """Other CpGs differ between the groups in a way that the contrast does not test."""
    values = background(rng, N_SAMPLES)
    group = np.searchsorted([0.2, 0.5], np.linspace(0, 1, values.shape[1]))
    if contrast == "trend":
        curved = (group - group.mean()) ** 2
        tested, other = group, curved - np.polyval(np.polyfit(group, curved, 1), group)
    else:
        tested, other = np.array([-3, 2, 0])[group], 1 * (group == 2)
    values, true = plant(plant(values, other, rng)[0], tested, rng)
    study = as_study(with_gaps(values, gaps, rng), {"y": np.array(list("abc"))[group]}, status="y")
    table = ne.ewas(study, trend=list("abc"), n_jobs=1).contrasts
    return outcome(table[table["contrast"] == contrast], true)


def spline(background: Background, gaps: float, rng: np.random.Generator) -> Outcome:
    values = background(rng, N_SAMPLES)
    age = rng.uniform(20, 80, values.shape[1])
    values, true = plant(values, (age - 50) ** 2, rng, 5)
    study = as_study(with_gaps(values, gaps, rng), {"age": age}, formula="ns(age, df=3)")
    return outcome(ne.ewas(study, n_jobs=1).sites, true)


def spline_with_sparse_ends(background: Background, rng: np.random.Generator) -> Outcome:
    values = background(rng, 40)
    age = rng.normal(50, 10, values.shape[1])
    values, true = plant(values, (age - 50) ** 2, rng, 5)
    study = as_study(values, {"age": age}, formula="ns(age, df=3)")
    return outcome(ne.ewas(study, n_jobs=1).sites, true)


def cells(backgrounds: dict[str, Background]) -> Cells:
    for name, background in backgrounds.items():
        yield f"spline with sparse ends, {name}", partial(spline_with_sparse_ends, background)
        trials = {
            "two strata": partial(strata, background, 2),
            "three strata": partial(strata, background, 3),
            "pair of groups": partial(groups, background, "b - a"),
            "trend": partial(groups, background, "trend"),
            "spline": partial(spline, background),
        }
        for design, trial in trials.items():
            yield f"{design}, {name}", partial(trial, 0)
            if name not in ("normal", "heavy tails"):
                yield f"{design}, gaps, {name}", partial(trial, 0.03)

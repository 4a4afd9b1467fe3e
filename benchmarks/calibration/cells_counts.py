"""Read counts in each design, with depths that differ between the classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from trials import Background, Cells, Outcome

import netewas as ne

N_CPGS, TRUE_SHARE = 6000, 0.1
#: The sheet's columns, the study's options, each sample's mean depth, how a true CpG varies over
#: the samples on the logit scale, and each sample's subject.
Design = tuple[dict[str, Any], dict[str, Any], np.ndarray, np.ndarray, np.ndarray]
CLASSES = {"status": "y", "case": 1}


def two_classes(sizes: tuple[int, int], depths: tuple[int, int], effect: float) -> Design:
    y = np.repeat([0, 1], sizes)
    return {"y": y}, CLASSES, np.array(depths)[y], effect * y, np.arange(len(y))


def number(rng: np.random.Generator) -> Design:
    age, sex = rng.normal(size=30), np.arange(30) % 2
    options = {"trait": "age", "covariates": ["sex"]}
    return {"age": age, "sex": sex}, options, 15 * np.exp(0.5 * age), 0.6 * age, np.arange(30)


def survival(rng: np.random.Generator) -> Design:
    """The quarter with the shortest times has a tenth of the others' depth.

    A true CpG follows the martingale residuals. Following the unseen risk, they would be a factor.
    """
    risk = rng.normal(size=100)
    event, censoring = rng.exponential(np.exp(-1.2 * risk)), rng.exponential(2, 100)
    time = np.minimum(event, censoring)
    columns, depths = (
        {"y": 1 * (event == time), "t": time},
        np.where(time < np.quantile(time, 0.25), 4, 40),
    )
    hazard = (time <= time[:, None]) @ (columns["y"] / (time >= time[:, None]).sum(axis=1))
    return columns, CLASSES | {"time": "t"}, depths, 0.6 * (columns["y"] - hazard), np.arange(100)


def groups(rng: np.random.Generator) -> Design:
    y = np.arange(18) % 3
    columns = {"y": np.array(list("abc"))[y]}
    return columns, {"status": "y"}, np.array([10, 20, 30])[y], 2.0 * (y == 1), np.arange(18)


def pairs(n: int, rng: np.random.Generator) -> Design:
    pair, y = np.divmod(np.arange(2 * n), 2)
    return {"y": y, "pair": pair}, CLASSES | {"pairs": "pair"}, 10 + 20 * y, 4 / n**0.5 * y, pair


def repeats(rng: np.random.Generator) -> Design:
    person = np.arange(36) // 3
    columns, options = {"y": person % 2, "person": person}, CLASSES | {"pairs": "person"}
    return columns, options, 10 + 20 * (person % 2), 2.0 * (person % 2), person


DESIGNS: dict[str, Callable[[np.random.Generator], Design]] = {
    "2 against 2": lambda rng: two_classes((2, 2), (20, 20), 3.5),
    "3 against 3": lambda rng: two_classes((3, 3), (20, 20), 2.7),
    "3 against 3 at 10 and 30 reads": lambda rng: two_classes((3, 3), (10, 30), 2.7),
    "20 against 20 at 10 and 30 reads": lambda rng: two_classes((20, 20), (10, 30), 0.9),
    "3 against 3 at 30 and 10 reads": lambda rng: two_classes((3, 3), (30, 10), 2.7),
    "20 against 20 at 30 and 10 reads": lambda rng: two_classes((20, 20), (30, 10), 0.9),
    "6 against 30 at 30 and 5 reads": lambda rng: two_classes((6, 30), (30, 5), 1.4),
    "a number": number,
    "survival": survival,
    "three groups": groups,
    "3 pairs": partial(pairs, 3),
    "12 pairs": partial(pairs, 12),
    "repeated samples": repeats,
}


def beta_binomial(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The dispersions are log-normal around 0.05, as DSS assumes."""
    size = 1 / np.minimum(rng.lognormal(-3, 0.8, (len(logits), 1)), 0.8) - 1
    return rng.beta(special.expit(logits) * size, special.expit(-logits) * size)


def heavy_tails(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    spread = 0.4 * np.sqrt(5 / rng.chisquare(5, (len(logits), 1)))
    return special.expit(logits + spread * rng.standard_t(4, logits.shape))


def unequal_spread(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The first six samples vary as tumours do. Their proportions keep their mean."""
    size = 1 / np.minimum(rng.lognormal(-3.5, 0.8, (len(logits), 1)), 0.15) - 1
    size = size / np.where(np.arange(logits.shape[1]) < 6, 6, 1)
    return rng.beta(special.expit(logits) * size, special.expit(-logits) * size)


def simulate(
    design: Design, noise: Callable[..., np.ndarray], rng: np.random.Generator, n: int = N_CPGS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The methylated reads and the depth, CpGs × samples, and which CpGs have an effect."""
    *_, depths, pattern, subjects = design
    levels = rng.choice([-2.8, 0, 2], (n, 1), p=[0.3, 0.2, 0.5]) + rng.normal(0, 0.8, (n, 1))
    true = rng.random(n) < TRUE_SHARE
    effects = -np.sign(levels) * true[:, None] * rng.uniform(0.6, 1.4, (n, 1))
    logits = levels + effects * pattern
    if subjects.max() + 1 < len(subjects):
        spread = rng.lognormal(-1, 0.5, (n, 1))
        logits += spread * rng.normal(size=(n, subjects.max() + 1))[:, subjects]
    depth = rng.poisson(depths * rng.gamma(8, 1 / 8, (n, 1)) * rng.gamma(8, 1 / 8, logits.shape))
    return rng.binomial(depth, noise(logits, rng)), depth, true


def trial(
    name: str, noise: Callable[..., np.ndarray], with_counts: bool, n: int, rng: np.random.Generator
) -> Outcome:
    design = DESIGNS[name](rng)
    methylated, depth, true = simulate(design, noise, rng, n)
    samples = pd.DataFrame(design[0]).rename("S{:02}".format)
    ids = [f"chr1:{5000 * (place + 1)}" for place in range(len(true))]
    pair = [pd.DataFrame(own, ids, samples.index) for own in (methylated, depth)]
    study = ne.Study(pair if with_counts else pair[0] / pair[1], samples, **design[1])
    sites = ne.ewas(study).sites
    places = sites["pos"].to_numpy(int) // 5000 - 1
    return Outcome(sites["p_value"].to_numpy(), sites["q_value"].to_numpy(), true[places])


def cells(backgrounds: dict[str, Background]) -> Cells:
    n = len(backgrounds["normal"](np.random.default_rng(0), 1))
    for name in DESIGNS:
        for kind, noise in {"beta-binomial": beta_binomial, "heavy tails": heavy_tails}.items():
            yield f"read counts, {name}, {kind}", partial(trial, name, noise, True, n)
    name = "6 against 30 at 30 and 5 reads"
    yield f"read counts, {name}, unequal spread", partial(trial, name, unequal_spread, True, n)
    for name in ("20 against 20 at 10 and 30 reads", "6 against 30 at 30 and 5 reads"):
        yield f"proportions without counts, {name}", partial(trial, name, beta_binomial, False, n)

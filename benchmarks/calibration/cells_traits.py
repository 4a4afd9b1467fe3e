"""Each kind of trait, with unequal classes, pairs, gaps and confounding, on each background."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from trials import Background, Cells, Outcome, as_study, outcome, plant

import netewas as ne

N_SAMPLES = 100
#: The sheet's columns, the study's options, and how a true CpG varies over the samples.
Trait = tuple[dict[str, Any], dict[str, Any], np.ndarray]


def two_classes(liability: np.ndarray, rng: np.random.Generator, share: float = 0.5) -> Trait:
    n_cases = max(round(share * len(liability)), min(6, len(liability) // 2))
    status = 1 * (liability > np.sort(liability)[-1 - n_cases])
    return {"y": status}, {"status": "y", "case": 1}, status


def groups(liability: np.ndarray, rng: np.random.Generator) -> Trait:
    group = np.searchsorted(np.quantile(liability, [0.2, 0.5]), liability)
    return {"y": np.array(list("abc"))[group]}, {"status": "y"}, 1 * (group == 1)


def skewed_number(liability: np.ndarray, rng: np.random.Generator) -> Trait:
    number = np.exp(0.5 * liability)
    return {"y": number}, {"trait": "y"}, number


def interaction(liability: np.ndarray, rng: np.random.Generator) -> Trait:
    first, second = liability > np.median(liability), rng.permutation(len(liability)) % 3 == 0
    columns = {"a": np.where(first, "yes", "no"), "b": np.where(second, "yes", "no")}
    return columns, {"formula": "a * b", "term": "a:b"}, (first - 0.5) * (second - 1 / 3)


def survival(liability: np.ndarray, rng: np.random.Generator) -> Trait:
    end, last_seen = np.exp(-liability), rng.exponential(3, len(liability))
    columns = {"time": np.minimum(end, last_seen), "event": 1 * (end <= last_seen)}
    return columns, {"status": "event", "case": 1, "time": "time"}, liability


def matched_pairs(liability: np.ndarray, rng: np.random.Generator) -> Trait:
    pair = rng.permutation(len(liability)) // 2
    status = 1 * (liability > (np.bincount(pair, liability) / np.bincount(pair))[pair])
    return {"y": status, "pair": pair}, {"status": "y", "case": 1, "pairs": "pair"}, status


TRAITS: dict[str, Callable[..., Trait]] = {
    "two classes": two_classes,
    "1 case in 8": partial(two_classes, share=1 / 8),
    "three groups": groups,
    "skewed number": skewed_number,
    "interaction": interaction,
    "survival": survival,
    "matched pairs": matched_pairs,
}


def trial(
    background: Background, trait: Callable[..., Trait], flaw: str, rng: np.random.Generator
) -> Outcome:
    values = background(rng, N_SAMPLES)
    liability = rng.normal(size=values.shape[1])
    if flaw == "confounded":
        # The trait follows the leading components of a fifth of the CpGs, which are left out.
        others, values = stats.zscore(values[::5], axis=1), np.delete(values, np.s_[::5], axis=0)
        mix = np.linalg.eigh(others.T @ others)[1][:, -3:] @ rng.normal(size=3)
        liability = 0.8 * liability + 0.6 * stats.zscore(mix)
    columns, model, pattern = trait(liability, rng)
    values, true = plant(values, pattern, rng)
    if flaw == "gaps":
        values[rng.random(values.shape) < 0.03] = np.nan
    return outcome(ne.ewas(as_study(values, columns, **model), n_jobs=1).sites, true)


def cells(backgrounds: dict[str, Background]) -> Cells:
    for trait, draw in TRAITS.items():
        for name, background in backgrounds.items():
            is_real = name not in ("normal", "heavy tails")
            for flaw in ("", "gaps", "confounded")[: 2 + is_real]:
                title = ", ".join(filter(None, [trait, flaw, name]))
                yield title, partial(trial, background, draw, flaw)

"""Regions, sought and given, for each kind of trait and test, among correlated neighbours.

A row is a planted region or a false one. A search lists only the best runs, so it has no λ.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from cells_traits import N_SAMPLES, TRAITS, Trait, two_classes
from trials import Background, Cells, Outcome, as_study

import netewas as ne

CLUSTER, TRUE_SHARE, SIZE = 8, 0.08, 2.5


def visits(liability: np.ndarray, rng: np.random.Generator) -> Trait:
    subject = np.arange(len(liability)) // 2
    status = 1 * (liability[2 * subject] > np.median(liability))
    return {"y": status, "id": subject}, {"status": "y", "case": 1, "pairs": "id"}, status


def trial(
    background: Background,
    trait: Callable[..., Trait],
    rng: np.random.Generator,
    *,
    n: int = N_SAMPLES,
    given: bool = False,
    **options: Any,
) -> Outcome:
    """Each cluster's CpGs take on from none to most of the variation of its first."""
    values = background(rng, n)
    n_clusters, n = len(values) // CLUSTER, values.shape[1]
    values = values[: n_clusters * CLUSTER].reshape(n_clusters, CLUSTER, n)
    shared = values[:, :1] - values[:, :1].mean(axis=2, keepdims=True)
    shared /= shared.std(axis=2, keepdims=True) + 1e-9  # a few samples may have one value
    columns, model, pattern = trait(rng.normal(size=n), rng)
    if trait is visits:
        shared = shared[..., 2 * columns["id"]]
    values += rng.exponential(0.7, (n_clusters, 1, 1)) * values.std(axis=2, keepdims=True) * shared
    true = rng.random(n_clusters) < TRUE_SHARE
    unit = (pattern - pattern.mean()) / np.linalg.norm(pattern - pattern.mean())
    sizes = (SIZE if n > 12 else 2 * SIZE) * true * rng.choice([-1, 1], n_clusters)
    values += (sizes[:, None] * values.std(axis=2))[..., None] * unit
    values = values.reshape(-1, n)
    if n > 12:
        values[rng.random(values.shape) < 0.03] = np.nan

    place, starts = np.arange(len(values)), 1 + 100_000 * np.arange(n_clusters)
    positions = starts.repeat(CLUSTER) + 50 * (place % CLUSTER)
    annotation = {
        "cpg": [f"cg{row:08}" for row in place],
        "gene": "G",
        "chr": "1",
        "pos": positions,
    }
    study = as_study(
        values, columns, annotation=pd.DataFrame(annotation), methylation_scale="as-given", **model
    )
    if given:
        options["target_regions"] = pd.DataFrame({"chr": "1", "start": starts, "end": starts + 999})
    dmrs = ne.ewas(study, n_jobs=1, **options).dmrs
    cluster, q = dmrs["start"].to_numpy() // 100_000, dmrs["q_value"].to_numpy()
    if given:
        return Outcome(dmrs["p_value"].to_numpy(), q, true[cluster])
    best = np.ones(n_clusters)
    np.minimum.at(best, cluster, q)
    q = np.append(best[true], q[~true[cluster]])
    return Outcome(np.full(len(q), np.nan), q, np.arange(len(q)) < true.sum())


def cells(backgrounds: dict[str, Background]) -> Cells:
    designs: dict[str, tuple[Any, dict[str, Any]]] = {n: (trait, {}) for n, trait in TRAITS.items()}
    designs["two visits"] = visits, {}
    designs["3 against 3"] = two_classes, {"n": 6}
    designs["robust"] = two_classes, {"test": "robust"}
    designs["given, two classes"] = two_classes, {"given": True}
    designs["given, three groups"] = TRAITS["three groups"], {"given": True}
    for name in filter(backgrounds.get, ("heavy tails", "saliva", "cortex")):
        for design, (trait, options) in designs.items():
            yield f"regions, {design}, {name}", partial(trial, backgrounds[name], trait, **options)

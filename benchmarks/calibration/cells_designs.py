"""Repeated samples, the robust test, cell types and few samples."""

from collections.abc import Callable
from functools import partial

import numpy as np
from cells_traits import Trait, groups, skewed_number, two_classes
from trials import TRUE_SHARE, Background, Cells, Outcome, as_study, outcome, plant

import netewas as ne

#: The mean fractions of a mixture's cell types. The second type has the effects.
MIXTURE = np.array([0.45, 0.25, 0.12, 0.1, 0.05, 0.03])
#: From a generator to each sample's subject, and the trait.
Layout = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


def two_visits(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    subject = np.arange(60) // 2
    return subject, rng.uniform(25, 75, 30)[subject] + 2 * (np.arange(60) % 2)


def between_subjects(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    subject = np.repeat(np.arange(24), rng.permutation(np.arange(24) % 4 + 1))
    return subject, 1 * (subject < 9)


def partly_paired(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return np.r_[np.arange(24) // 2, 12:36], np.arange(48) % 2


def matched_sets(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    subject = np.repeat(np.arange(18), np.arange(18) % 3 + 2)
    return subject, 1 * (np.diff(subject, prepend=-1) > 0)


def repeats(background: Background, layout: Layout, flaw: str, rng: np.random.Generator) -> Outcome:
    """A CpG's share of variance between subjects is anything from 0 to nearly 1."""
    subject, trait = layout(rng)
    n, n_subjects = len(subject), subject.max() + 1
    values = background(rng, n + n_subjects)
    level = values.mean(axis=1, keepdims=True)
    within, between = (values - level)[:, :n], (values - level)[:, n:]
    if flaw == "unequal variances":
        within = within * np.where(trait > trait.mean(), 2, 1)
    share = rng.beta(0.6, 0.9, (len(values), 1))
    values = level + np.sqrt(1 - share) * within + np.sqrt(share) * between[:, subject]
    values, true = plant(values, trait, rng, 5)
    if flaw == "gaps":
        values[rng.random(values.shape) < 0.03] = np.nan
    model = {"trait": "y"} if layout is two_visits else {"status": "y", "case": 1}
    study = as_study(values, {"y": trait, "subject": subject}, pairs="subject", **model)
    return outcome(ne.ewas(study, n_jobs=1).sites, true)


def robust(
    background: Background, n: int, trait: Callable[..., Trait], flaw: str, rng: np.random.Generator
) -> Outcome:
    values = background(rng, n)
    columns, model, pattern = trait(rng.normal(size=values.shape[1]), rng)
    values, true = plant(values, pattern, rng)
    if flaw == "gaps":
        values[rng.random(values.shape) < 0.03] = np.nan
    study = as_study(1 / (1 + 2**-values), columns, **model)
    return outcome(ne.ewas(study, test="robust", n_jobs=1).sites, true)


def mixtures(n: int, flaw: str, rng: np.random.Generator, n_cpgs: int = 2000) -> Outcome:
    """Each person's cells of a type vary by 0.03 in beta, and an array adds noise of 0.01."""
    status, fractions = np.arange(n) % 2, rng.dirichlet(20 * MIXTURE, n)
    if flaw == "confounded":
        fractions[status == 1] = rng.dirichlet(20 * MIXTURE * [1.4, 0.8, 0.7, 0.7, 1, 1], n // 2)
    pure = rng.uniform(0.25, 0.75, (n_cpgs, 1)) + rng.uniform(-0.1, 0.1, (n_cpgs, len(MIXTURE)))
    true = rng.random(n_cpgs) < (0.3 if flaw == "dense" else TRUE_SHARE)
    spread = np.sqrt(0.03**2 * np.square(fractions).sum(axis=1) + 0.01**2)
    beta = pure @ fractions.T + spread * rng.normal(size=(n_cpgs, n))
    beta += np.outer(0.15 * true * rng.choice([-1, 1], n_cpgs), status * fractions[:, 1])
    if flaw == "strong batch":
        beta += np.outer(rng.normal(0, 0.05, n_cpgs), rng.normal(size=n))
    if flaw == "batch and gaps":
        beta += np.outer(rng.normal(0, 0.02, n_cpgs), rng.normal(size=n) + 0.5 * status)
        beta[rng.random(beta.shape) < 0.03] = np.nan
    columns = {f"type{place}": own for place, own in enumerate(fractions.T)}
    study = as_study(
        beta.clip(0, 1), {"y": status, **columns}, status="y", case=1, cell_fractions=list(columns)
    )
    sites = ne.ewas(study, by_cell_type=True, n_jobs=1).sites
    found = outcome(sites, true)
    in_type = (sites["cell_type"] == "type1").to_numpy()
    return Outcome(found.p_value, found.q_value, found.true & in_type)


def few_samples(
    background: Background, n_cases: int, n_controls: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, the status and the true CpGs. An effect is six typical standard errors."""
    values, status = background(rng, n_cases + n_controls), np.repeat([1, 0], [n_cases, n_controls])
    true = rng.random(len(values)) < TRUE_SHARE
    size = 6 * np.median(values.std(axis=1, ddof=1)) * np.sqrt(1 / n_cases + 1 / n_controls)
    return values + np.outer(size * true * rng.choice([-1, 1], len(values)), status), status, true


def few(
    background: Background, sizes: tuple[int, int], spread: float, rng: np.random.Generator
) -> Outcome:
    def widened(rng: np.random.Generator, n: int) -> np.ndarray:
        values = background(rng, n)
        level = values.mean(axis=1, keepdims=True)
        return level + (values - level) * np.repeat([spread, 1], sizes)

    values, status, true = few_samples(widened, *sizes, rng)
    study = as_study(values, {"y": status}, status="y", case=1)
    return outcome(ne.ewas(study, n_jobs=1).sites, true)


def cells(backgrounds: dict[str, Background]) -> Cells:
    def title(*parts: str) -> str:
        return ", ".join(filter(None, parts))

    for name, background in backgrounds.items():
        if name in ("normal", "blood"):  # the others have too few samples, or add nothing
            for layout in (two_visits, between_subjects, partly_paired, matched_sets):
                for flaw in ("", "gaps", "unequal variances"):
                    words = "repeats", layout.__name__.replace("_", " "), flaw, name
                    yield title(*words), partial(repeats, background, layout, flaw)
        if name != "cervix":  # the test refuses its 37 samples
            yield f"robust, 40 samples, {name}", partial(robust, background, 40, two_classes, "")
        if name in ("heavy tails", "blood", "cortex"):
            for trait in (two_classes, groups, skewed_number):
                words = "robust", trait.__name__.replace("_", " "), "gaps", name
                yield title(*words), partial(robust, background, 100, trait, "gaps")
        for sizes in ((2, 2), (3, 3), (5, 5), (4, 30)):
            yield f"few, {sizes[0]} against {sizes[1]}, {name}", partial(few, background, sizes, 1)
    for sizes in (4, 30), (5, 10):
        name = f"few, {sizes[0]} of twice the spread against {sizes[1]}"
        yield name, partial(few, backgrounds["normal"], sizes, 2)
    for flaw in ("", "confounded", "dense", "strong batch", "batch and gaps"):
        yield title("cell types", flaw), partial(mixtures, 400, flaw)
    yield "cell types, 80 samples", partial(mixtures, 80, "")

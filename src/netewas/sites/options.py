"""The arguments that every analysis of single features has, checked against the study's trait."""

from dataclasses import dataclass

from netewas import arguments as check
from netewas.errors import InputError
from netewas.model.trait import Trait
from netewas.sites.regions.targets import Targets

TESTS = ("mean", "variability")


@dataclass(frozen=True, kw_only=True)
class SiteOptions:
    test: str = "mean"
    n_factors: int | None = None
    keep_factors: bool = False
    fdr: float = 0.1
    min_delta: float = 0.0
    n_jobs: int | None = None
    #: The regions to test; None to search for them.
    targets: Targets | None = None

    def __post_init__(self) -> None:
        check.check_choice("test", self.test, TESTS)
        check.check_fdr(self.fdr)
        check.check_number("min_delta", self.min_delta, 0)
        if self.n_factors is not None:
            check.check_integer("n_factors", self.n_factors, 0)

    def require_suited(self, trait: Trait) -> None:
        self.require_linear_effect(trait.has_linear_effect and self.test == "mean")

    def require_linear_effect(self, is_linear: bool) -> None:
        if self.min_delta and not is_linear:
            raise InputError(
                "min_delta is a difference or a slope of means: for two classes, a number or one "
                "coefficient of a formula."
            )

from . import baselines, plot, simulate, validate
from . import io as io
from . import sklearn as sklearn
from .errors import ConvergenceWarning, InputError
from .genes.ranking import rank_genes
from .model.solvers.logistic import logistic_path
from .model.solvers.sparse_group import sparse_group_fit
from .paths import find_paths
from .results.loading import load
from .results.types import GeneRanking, PathFindings
from .study.network import Network, read_network
from .study.study import Study

__all__ = [
    "ConvergenceWarning",
    "GeneRanking",
    "InputError",
    "Network",
    "PathFindings",
    "Study",
    "baselines",
    "find_paths",
    "load",
    "logistic_path",
    "plot",
    "rank_genes",
    "read_network",
    "simulate",
    "sparse_group_fit",
    "validate",
]
__version__: str

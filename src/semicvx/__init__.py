"""Safe semi-supervised learning as explicit mathematical programs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import formulations as formulations
    from . import plots as plots
    from .bounds import compare_relaxations as compare_relaxations
    from .comparison import compare as compare
    from .formulations import EditError as EditError
    from .formulations import NoUnlabeledRowsWarning as NoUnlabeledRowsWarning
    from .formulations import Program as Program
    from .formulations import TooLargeError as TooLargeError
    from .learners import MinusOne as MinusOne
    from .maxent import MaxEnt as MaxEnt
    from .model_selection import SemiSupervisedKFold as SemiSupervisedKFold
    from .model_selection import hide_labels as hide_labels
    from .one_class import BregmanBall as BregmanBall
    from .one_class import OneClassIB as OneClassIB
    from .preparation import TablePreparation as TablePreparation
    from .relaxed import SDPSVM as SDPSVM
    from .relaxed import WellSVM as WellSVM
    from .s4vm import S4VM as S4VM
    from .safe import SafeClassifier as SafeClassifier
    from .solvers import Result as Result
    from .solvers import prior_path as prior_path
    from .solvers import solve as solve
    from .svm import SVM as SVM
    from .tsvm import TSVM as TSVM
    from .umvp import UMVP as UMVP

# Imported on first use, so that `semicvx --help` does not wait for cvxpy and numba.
_HOMES = {
    "BregmanBall": "one_class",
    "EditError": "formulations",
    "MaxEnt": "maxent",
    "MinusOne": "learners",
    "NoUnlabeledRowsWarning": "formulations",
    "OneClassIB": "one_class",
    "Program": "formulations",
    "Result": "solvers",
    "S4VM": "s4vm",
    "SDPSVM": "relaxed",
    "SVM": "svm",
    "SafeClassifier": "safe",
    "SemiSupervisedKFold": "model_selection",
    "TSVM": "tsvm",
    "TablePreparation": "preparation",
    "TooLargeError": "formulations",
    "UMVP": "umvp",
    "WellSVM": "relaxed",
    "compare": "comparison",
    "compare_relaxations": "bounds",
    "formulations": "formulations",
    "hide_labels": "model_selection",
    "plots": "plots",
    "prior_path": "solvers",
    "solve": "solvers",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'semicvx' has no attribute {name!r}")
    module = import_module(f".{_HOMES[name]}", __name__)
    return module if name == _HOMES[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__

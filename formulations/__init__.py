"""What is optimized: programs in cvxpy, with no algorithm."""

from . import entropy, one_class
from .entropy import *  # noqa: F403
from .errors import EditError, TooLargeError
from .labels import Labels, NoUnlabeledRowsWarning, read_labels
from .one_class import *  # noqa: F403
from .program import Program
from .relaxations import sdp, sdp_rlt, wellsvm
from .row_weights import with_row_weights
from .s3vm import s3vm
from .safety import Measure, expected_umvp, s4vm, safer, safew, umvp
from .svm import svm, svm_dual

__all__ = [
    "EditError",
    "Labels",
    "Measure",
    "NoUnlabeledRowsWarning",
    "Program",
    "TooLargeError",
    "expected_umvp",
    "read_labels",
    "s3vm",
    "s4vm",
    "safer",
    "safew",
    "sdp",
    "sdp_rlt",
    "svm",
    "svm_dual",
    "umvp",
    "wellsvm",
    "with_row_weights",
]
__all__ += entropy.__all__
__all__ += one_class.__all__

"""What is optimized: programs in cvxpy, with no algorithm."""

from .entropy import (
    estimation_bound,
    harmonic,
    hoeffding_widths,
    least_width,
    maxent,
    maxent_dual,
    mincut,
    with_prior,
)
from .errors import EditError, TooLargeError
from .graphs import Graph, knn_graph, spanning_tree, topic_graph
from .labels import Labels, NoUnlabeledRowsWarning, read_labels
from .one_class import (
    Divergence,
    bregman_ball,
    bregman_ball_dual,
    centre_block,
    membership_block,
    one_class_ib,
    one_class_mip,
    with_cost,
)
from .program import Program
from .relaxations import sdp, sdp_rlt, wellsvm
from .row_weights import with_row_weights
from .s3vm import s3vm
from .safety import Measure, expected_umvp, s4vm, safer, safew, umvp
from .svm import svm, svm_dual

__all__ = [
    "Divergence",
    "EditError",
    "Graph",
    "Labels",
    "Measure",
    "NoUnlabeledRowsWarning",
    "Program",
    "TooLargeError",
    "bregman_ball",
    "bregman_ball_dual",
    "centre_block",
    "estimation_bound",
    "expected_umvp",
    "harmonic",
    "hoeffding_widths",
    "knn_graph",
    "least_width",
    "maxent",
    "maxent_dual",
    "membership_block",
    "mincut",
    "one_class_ib",
    "one_class_mip",
    "read_labels",
    "s3vm",
    "s4vm",
    "safer",
    "safew",
    "sdp",
    "sdp_rlt",
    "spanning_tree",
    "svm",
    "svm_dual",
    "topic_graph",
    "umvp",
    "wellsvm",
    "with_cost",
    "with_prior",
    "with_row_weights",
]

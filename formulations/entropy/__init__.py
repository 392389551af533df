"""Maximum entropy, and the graph programs that are its limits."""

from ..graphs import Graph, knn_graph, spanning_tree, topic_graph
from .dual import maxent_dual
from .limits import harmonic, mincut
from .primal import maxent
from .swapping import with_prior
from .widths import estimation_bound, hoeffding_widths, least_width

__all__ = [
    "Graph",
    "estimation_bound",
    "harmonic",
    "hoeffding_widths",
    "knn_graph",
    "least_width",
    "maxent",
    "maxent_dual",
    "mincut",
    "spanning_tree",
    "topic_graph",
    "with_prior",
]

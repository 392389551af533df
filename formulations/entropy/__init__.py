"""Maximum entropy, and the graph programs that are its limits."""

from .dual import maxent_dual
from .limits import harmonic, mincut
from .primal import maxent
from .swapping import with_prior
from .widths import estimation_bound, hoeffding_widths, least_width

__all__ = [
    "estimation_bound",
    "harmonic",
    "hoeffding_widths",
    "least_width",
    "maxent",
    "maxent_dual",
    "mincut",
    "with_prior",
]

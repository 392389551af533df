"""The S3VM's optimum, by branch and bound on the labels.

Two trees take turns and share the incumbent. One is deep and cheap: a node's bound is the SVM on the rows whose
labels are fixed, which carries any edit. The other bounds its nodes by an SDP, unless the model is edited.
Each tree's least open bound holds for the whole program.
"""

import math
from dataclasses import replace

from semicvx.formulations.arguments import whole
from semicvx.formulations.program import Program

from .branching import Incumbent, Node, Tree
from .relaxations.node_bounds import semidefinite_bounder
from .result import Result, Status, relative_gap
from .search import Search
from .settings import Settings
from .svm_bounds import SVMBounder
from .switching import switched_labels

MOST_NODES = 2_000_000
_CHEAP_NODES_PER_TURN = 2000


def branch_and_bound(program: Program, settings: Settings, *, max_nodes: int = MOST_NODES) -> Result:
    """At a limit, the result holds the best labeling found and a bound on the optimum."""
    search = Search(program, settings)
    structure, max_nodes = search.structure, whole("max_nodes", max_nodes)
    incumbent = Incumbent(search, *search.alternate(*switched_labels(search)))
    bound = search.supervised_bound()
    root = Node(structure.admissible.signs.copy(), -math.inf if bound is None else bound)
    cheap = Tree(search, incumbent, root, SVMBounder(search, incumbent), deep=True)
    turns = [(cheap, _CHEAP_NODES_PER_TURN)]
    if bounder := semidefinite_bounder(search, incumbent):
        turns.append((Tree(search, incumbent, root, bounder, deep=False), 1))

    status: Status | None = None
    while status is None:
        for tree, n_nodes in turns:
            tree.explore(min(n_nodes, max_nodes - sum(each.n_nodes for each, _ in turns)))
            if tree.is_done:
                break
        visited = sum(tree.n_nodes for tree, _ in turns)
        bound = min(max(tree.bound for tree, _ in turns), incumbent.value)
        search.record("branch", incumbent.value, bound=bound, nodes=visited)
        if relative_gap(incumbent.value, bound) <= search.tolerance * (1 + 1e-9):
            status = "optimal"
        elif settings.expired:
            status = "time_limit"
        elif any(tree.is_done for tree, _ in turns):
            status = "inaccurate"  # a labeling's own solve missed the tolerance
        elif visited >= max_nodes:
            status = "iteration_limit"

    result = replace(search.result(incumbent.y, incumbent.fit, status), status=status)
    if bound is None or bound == -math.inf:
        return result
    return replace(result, bound=bound, certificate="solver" if structure.model_edits else "verified")

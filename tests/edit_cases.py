"""Random edits of a small S3VM, the methods that may carry them, and the answers by enumeration."""

import itertools
from functools import cached_property, partial
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
from reference import blobs

from semicvx import formulations, solve

L, N = 2, 9
LOSSES = {"hinge": lambda t: cp.pos(1 - t), "squared_hinge": lambda t: cp.square(cp.pos(1 - t))}


def rows(rng, count):
    return L + rng.permutation(N - L)[:count]


def link(sign, v, rng):
    i, j = rows(rng, 2)
    return [v.y[i] == sign * v.y[j]]


def share(v, rng):
    total, low = cp.sum(v.y[rows(rng, 4)] + 1) / 2, rng.integers(1, 3)
    return [total >= low, total <= low + rng.integers(2)]


# Each maps the variables and a generator to a list of constraints, or to a term.
ON_LABELS = {
    "must link": partial(link, 1),
    "cannot link": partial(link, -1),
    "fixed label": lambda v, rng: [v.y[rows(rng, 1)] == rng.choice([-1, 1])],
    "group share": share,
    "linear limit": lambda v, rng: [rng.normal(size=N) @ v.y <= rng.normal()],
}
ADDED = {
    **ON_LABELS,
    "label price": lambda v, rng: 0.3 * rng.normal(size=N) @ v.y,
    "L1": lambda v, rng: rng.uniform(0.1, 1) * cp.norm1(v.w),
    "group norm": lambda v, rng: rng.uniform(0.1, 1) * cp.norm(v.w[1:]),
    "box": lambda v, rng: [v.w[0] <= rng.uniform(0.1, 0.5), v.w[1] >= 0],
    "parity": lambda v, rng: [cp.mean(v.f[rows(rng, 3)]) == cp.mean(v.f)],
    "mixed": lambda v, rng: [v.y[L] <= v.f[L]],
    "nonlinear": lambda v, rng: cp.abs(v.y[L] - v.y[L + 1]),
}
REMOVED = ["balance", "given labels", "margin", "loss"]
EDITS = [*ADDED, *REMOVED, "row weights", "other loss"]

METHODS = {
    **{
        name: partial(solve, method=name)
        for name in ("switch", "cccp", "annealing", "supervised", "exact", "mip")
    },
    "one switch": partial(solve, switches="one"),
    **{name: partial(solve, method=name, n_starts=4) for name in ("sampled_pool", "annealed_pool")},
    "sdp": lambda program, **options: solve(formulations.sdp(program), **options),
    "sdp_rlt": lambda program, **options: solve(formulations.sdp_rlt(program), **options),
    "wellsvm": lambda program, **options: solve(formulations.wellsvm(program), **options),
}


class Edited:
    """``program`` has the edits, under their own names. The other attributes do not use the package."""

    def __init__(self, seed, edits, loss="squared_hinge"):
        self.X, _, self.given = blobs(seed, L, N - L)
        self.seed, self.edits, rng = seed, edits, np.random.default_rng(seed)
        self.counts = 3, 3 + seed % 2
        self.loss = (lambda t: cp.huber(cp.pos(1 - t))) if "other loss" in edits else LOSSES[loss]
        program = formulations.s3vm(
            self.X,
            self.given,
            C_unlabeled=0.5,
            loss=self.loss if "other loss" in edits else loss,
            positive_fraction=np.divide(self.counts, N - L),
        )
        weights = rng.uniform(0.2, 2, N) if "row weights" in edits else 1
        self.costs = np.where(np.arange(N) < L, 1, 0.5) * weights * ("loss" not in edits)
        if "row weights" in edits:
            program = formulations.with_row_weights(program, weights)
        for name, edit in self.added(SimpleNamespace(**program.variables)).items():
            program = (program.with_constraint if isinstance(edit, list) else program.with_term)(name, edit)
        for name in set(edits) & set(REMOVED):
            program = program.without(name)
        self.program = program

    def added(self, variables):
        rng = np.random.default_rng(self.seed)
        return {name: ADDED[name](variables, rng) for name in self.edits if name in ADDED}

    def stated(self, w, b, y):
        """The objective and the added constraints."""
        added = self.added(SimpleNamespace(w=w, b=b, f=self.X @ w + b, y=y)).values()
        margin = ("margin" not in self.edits) * (cp.sum_squares(w) + cp.square(b)) / 2
        losses = self.costs @ self.loss(cp.multiply(y, self.X @ w + b))
        terms = [each for each in added if not isinstance(each, list)]
        return margin + losses + sum(terms), [c for each in added if isinstance(each, list) for c in each]

    def keeps_built_in_constraints(self, y):
        is_balanced = self.counts[0] <= (y[L:] > 0).sum() <= self.counts[1] or "balance" in self.edits
        return is_balanced and ((y[:L] == self.given[:L]).all() or "given labels" in self.edits)

    def value_at(self, result):
        """The objective at a result's point, which must meet every constraint."""
        objective, constraints = self.stated(*(cp.Constant(result[name]) for name in "wby"))
        assert (np.abs(result["y"]) == 1).all()
        assert self.keeps_built_in_constraints(result["y"])
        assert all(each.value(1e-5) for each in constraints)
        return objective.value

    @cached_property
    def optimum(self):
        y, values = cp.Parameter(N), [np.inf]
        objective, constraints = self.stated(cp.Variable(3), cp.Variable(), y)
        problem = cp.Problem(cp.Minimize(objective), [each for each in constraints if each.variables()])
        for signs in map(np.array, itertools.product((-1.0, 1.0), repeat=N)):
            if self.keeps_built_in_constraints(signs):
                y.value = signs
                if all(each.value() for each in constraints if not each.variables()):
                    values.append(problem.solve(cp.CLARABEL))
        return min(values)

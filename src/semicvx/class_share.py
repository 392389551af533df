"""The estimators' default class share: what the labels and the unlabeled rows say of it together.

The labeled rows' share is noisy when they are few, and means nothing when someone labeled as many of each
class. The unlabeled rows give a second opinion: their mean score lies between the two classes' mean scores,
in proportion to the share. The two are combined by Bayes' rule.
"""

import math

import numpy as np
from scipy.special import betaln, expit, gammaln

from .formulations import Labels
from .formulations.arguments import Array
from .formulations.features import Features
from .solvers.native.space import space_of
from .solvers.native.task import MeanRow

_SHARES = expit(np.linspace(-9, 9, 1201))
_FLAT_DENSITY = 0.25  # that of a uniform share at one half
# Giving a rare class too many rows costs far more than too few, so the estimate leans to the rarer side.
_LEAN = 0.3
_MOST_LABELED_ROWS = 400  # leave-one-out scores cost the cube of this
_POOLED_ROWS = 3  # how many rows' worth of the pooled variance each class's variance gets
# Prior odds, against labels drawn at random, of labels chosen in equal numbers and chosen in any other way.
_EQUAL_NUMBERS_ODDS = 0.3
_OTHER_CHOICE_ODDS = 0.1
# Between well separated classes a search finds the gap itself, so it gets a wide interval. Elsewhere it would
# drift to the more lopsided end, so it gets a narrow one.
_WIDEST_COVERAGE = 0.9
_CLEAR_SPREAD = 0.15  # of the unlabeled scores, relative to the distance between the classes' labeled rows
_CLEAR_SEPARATION = 1.4  # of the classes' mean scores, whose targets are 2 apart
_TWO_GROUPS = 0.78  # of the variance that a split explains: 0.64 for normal scores, 0.75 for uniform ones
_FEWEST_ROWS_FOR_GAP = 20


def estimate_shares(features: Features, labels: Labels, problems: list[Labels]) -> list[tuple[float, float]]:
    """An interval for the share of positives among the unlabeled rows, for each binary problem."""
    n_unlabeled = len(labels.unlabeled)
    if n_unlabeled == 0:
        return [(0.0, 1.0)] * len(problems)
    by_class = labels.labeled[np.argsort(labels.codes[labels.labeled], kind="stable")]
    rows = by_class[:: math.ceil(len(by_class) / _MOST_LABELED_ROWS)]
    targets = np.column_stack([problem.signs[rows] for problem in problems])
    offsets, coefficients = _held_out_offsets(features, rows, labels.unlabeled, targets)
    counts = np.bincount(labels.codes[labels.labeled])

    intervals = []
    for problem, target, offset, model in zip(problems, targets.T, offsets.T, coefficients.T, strict=True):
        log_posterior, separation = _log_prior(int((problem.signs > 0).sum()), counts), 0.0
        positive, negative = offset[target > 0], offset[target < 0]
        # No model can score a class's only row without having seen it.
        if min(len(positive), len(negative)) > 1 and offset.std() > 0:
            log_posterior += _log_likelihood(positive, negative)
            separation = positive.mean() - negative.mean()
        low, high = _interval(log_posterior, separation)
        has_single_row, seen = min(len(positive), len(negative)) == 1, []
        if has_single_row or len(problems) == 1:
            scores = _regression_scores(features, rows, model)
            seen += _predicted_share(scores, problem) if has_single_row else []
            seen += _share_above_gap(scores[problem.unlabeled]) if len(problems) == 1 else []
        low, high = min([low, *seen]), max([high, *seen])
        least, most = math.floor(round(low * n_unlabeled, 6)), math.ceil(round(high * n_unlabeled, 6))
        intervals.append((least / n_unlabeled, most / n_unlabeled))
    return intervals


def _held_out_offsets(
    features: Features, rows: Array, unlabeled: Array, targets: Array
) -> tuple[Array, Array]:
    """Each row's score less the mean unlabeled score, under a kernel ridge regression fitted without it.

    Also the coefficients of the regression on all of ``rows``, up to a factor.
    """
    size, space = len(rows), space_of(features)
    gram = features.kernel(features.X[rows]) if features.is_linear else features.gram[np.ix_(rows, rows)]
    ridge = gram.diagonal().mean() - gram.mean()
    if not ridge > 1e-12 * gram.diagonal().mean():
        return np.zeros_like(targets), np.zeros_like(targets)
    # The last unknown is a free intercept.
    system = np.ones((size + 1, size + 1))
    system[:size, :size], system[size, size] = gram / ridge + np.eye(size), 0
    inverse = np.linalg.inv(system)[:size, :size]
    coefficients = inverse @ targets
    # Row i holds the kernel values of (row i - the mean unlabeled row), in which the intercept cancels.
    contrasts = (gram - (MeanRow.of(space, unlabeled).scores[rows] - 1)) / ridge
    own_influence = (contrasts * inverse).sum(axis=1) / inverse.diagonal()
    return contrasts @ coefficients - own_influence[:, None] * coefficients, coefficients


def _regression_scores(features: Features, rows: Array, coefficients: Array) -> Array:
    space, beta = space_of(features), np.zeros(features.n_rows)
    beta[rows] = coefficients
    return space.scores(space.model(beta))


def _predicted_share(scores: Array, problem: Labels) -> list[float]:
    """The share that the regression predicts, if it tells the unlabeled rows apart.

    On text it does not: there a single label says next to nothing of the other rows.
    """
    above, below = scores[problem.signs > 0].mean(), scores[problem.signs < 0].mean()
    if not scores[problem.unlabeled].std() > _CLEAR_SPREAD * (above - below) > 0:
        return []
    return [float(np.mean(scores[problem.unlabeled] > (above + below) / 2))]


def _share_above_gap(scores: Array) -> list[float]:
    """The share of the upper group, if the scores plainly form two. Otsu's rule finds the split."""
    ordered, n = np.sort(scores - scores.mean()), len(scores)
    if n < _FEWEST_ROWS_FOR_GAP or not ordered.var() > 0:
        return []
    below = np.arange(1.0, n)
    explained = np.cumsum(ordered)[:-1] ** 2 / (below * (n - below) * ordered.var())
    return [float(1 - below[explained.argmax()] / n)] if explained.max() > _TWO_GROUPS else []


def _log_prior(positives: int, counts: Array) -> Array:
    """What the class counts among the labels say of the share, however the labels were chosen."""
    total, others = int(counts.sum()), 2 * (len(counts) - 1)
    log_share, log_rest = np.log(_SHARES), np.log1p(-_SHARES)
    ways = gammaln(total + 1) - gammaln(positives + 1) - gammaln(total - positives + 1)
    at_random = ways + positives * log_share + (total - positives) * log_rest
    odds = _EQUAL_NUMBERS_ODDS * (np.ptp(counts) <= 1) + _OTHER_CHOICE_ODDS / (total + 1)
    # Densities in the log odds, in which the grid is even: flat, and that of Beta(2, others).
    near_even = 2 * log_share + others * log_rest - betaln(2, others)
    return np.logaddexp(at_random + math.log(_FLAT_DENSITY), math.log(odds) + near_even)


def _log_likelihood(positive: Array, negative: Array) -> Array:
    """At the true share p, ``p mean(positive) + (1 - p) mean(negative)`` is zero but for sampling error."""
    sizes = np.array([len(positive), len(negative)])
    squares = sizes * np.array([positive.var(), negative.var()])
    pooled = max(squares.sum() / (sizes.sum() - 2), 1e-12)
    errors = (squares + _POOLED_ROWS * pooled) / (sizes - 1 + _POOLED_ROWS) / sizes
    mismatch = _SHARES * positive.mean() + (1 - _SHARES) * negative.mean()
    return -0.5 * mismatch**2 / (_SHARES**2 * errors[0] + (1 - _SHARES) ** 2 * errors[1])


def _interval(log_posterior: Array, separation: float) -> tuple[float, float]:
    weights = np.exp(log_posterior - log_posterior.max())
    levels = (np.cumsum(weights) - weights / 2) / weights.sum()
    centre = 0.5 + _LEAN * (2 * np.interp(0.5, levels, _SHARES) - 1)
    coverage = _WIDEST_COVERAGE * np.clip(separation / _CLEAR_SEPARATION, 0, 1) ** 2
    low, high = np.interp([centre * (1 - coverage), centre * (1 - coverage) + coverage], levels, _SHARES)
    return float(low), float(high)

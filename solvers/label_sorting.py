"""The label step for links and counts per group, by sorting.

Nested counts alone are met exactly by one partial sort each. Links are priced in: a set of linked rows shares
out its total preference so that all its rows lie equally far from their groups' thresholds. Any such sharing
gives a ceiling on the best labeling, and a sorted labeling that happens to meet the links is the best.
"""

import numpy as np

from semicvx.formulations.admissible import Admissible
from semicvx.formulations.arguments import Array
from semicvx.formulations.label_edits import FEASIBILITY

_MOST_SHARINGS = 6
_PRICES_TRIED = 16


def sort_within_limits(admissible: Admissible, preference: Array, slack: float) -> Array | None:
    """An admissible labeling with ``preference @ y`` within ``slack`` of the best. None if sorting finds none.

    The limit that sorting breaks most gets a price, by bisection. A labeling that is sorted at that price and
    meets the limit falls short of the best by at most the price of the room that it leaves.
    """
    y = sort_with_links(admissible, preference, slack)
    if y is None or admissible.meets_limits(y):
        return y
    sums = admissible.rows @ y
    k = np.maximum(sums - admissible.upper, admissible.lower - sums).argmax()
    sign, end = (1, admissible.upper[k]) if sums[k] > admissible.upper[k] else (-1, -admissible.lower[k])
    row = sign * admissible.rows[[k]].toarray().ravel()
    found, low, high, price = None, 0.0, np.inf, np.abs(preference).sum() / np.abs(row).sum()
    for _ in range(_PRICES_TRIED):
        if (y := sort_with_links(admissible, preference - price * row, slack / 2)) is None:
            break
        room = end - row @ y
        low, high = (price, high) if room < -FEASIBILITY else (low, price)
        if price * room <= slack / 2 and admissible.meets_limits(y):
            found = y
        price = 2 * low if high == np.inf else (low + high) / 2
    return found


def sort_with_links(admissible: Admissible, preference: Array, slack: float) -> Array | None:
    """A labeling that meets the links and the groups, with ``preference @ y`` within ``slack`` of their best.

    None if sorting does not find one.
    """
    linked, shared = admissible.linked, preference.copy()
    _, sets, sizes = np.unique(admissible.leader[linked], return_inverse=True, return_counts=True)
    orientation = admissible.orientation[linked]
    for sharing in range(_MOST_SHARINGS):
        if (found := _sort(admissible, shared)) is None:
            return None
        y, thresholds = found
        if np.array_equal(y[linked], orientation * y[admissible.leader[linked]]):
            return y
        ceiling = shared @ y
        leads = np.bincount(sets, orientation * (preference[linked] - thresholds[linked])) / sizes
        if sharing:  # the rows without links make up the counts
            shared[linked] = orientation * np.where(leads > 0, np.inf, -np.inf)[sets]
            rounded = _sort(admissible, shared)
            if rounded is not None and preference @ rounded[0] >= ceiling - slack:
                return rounded[0]
        shared[linked] = thresholds[linked] + orientation * leads[sets]
    return None


def _sort(admissible: Admissible, preference: Array) -> tuple[Array, Array] | None:
    """The best labeling within the groups' counts, and the preference above which each row is positive.

    An infinite preference must be followed. That is also how an inner group binds the outer ones.
    """
    preference, cuts = preference.copy(), []
    for group in admissible.groups:
        if group.least > group.most:
            return None
        values = np.append(preference[group.members], [np.inf, -np.inf])
        weakest_in, strongest_out = len(values) - 1 - group.least, len(values) - 2 - group.most
        ranked = np.partition(values, weakest_in)
        high, low = ranked[weakest_in], np.partition(ranked[:weakest_in], strongest_out)[strongest_out]
        if high == -np.inf or low == np.inf:
            return None
        values = values[:-2]
        is_in = _largest(values, high, group.least)
        values[is_in] = np.inf
        values[_largest(-values, -low, len(values) - group.most)] = -np.inf
        preference[group.members] = values
        cuts.append((group.members, low, high))
    thresholds = np.zeros(len(preference))
    for members, low, high in reversed(cuts):
        thresholds[members] = min(max(thresholds[members[0]], low), high)
    return np.where(admissible.signs == 0, np.where(preference > 0, 1.0, -1.0), admissible.signs), thresholds


def _largest(values: Array, smallest: float, count: int) -> Array:
    """The positions of the ``count`` largest values, the ``smallest`` of which is known."""
    above = np.flatnonzero(values > smallest)
    return np.append(above, np.flatnonzero(values == smallest)[: count - len(above)])

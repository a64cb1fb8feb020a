"""The family in plain SciPy. The kernels are tested against it, and it is the place to start."""

import numpy as np
from scipy.sparse import csr_array

from heatlink.arrays import Array
from heatlink.scoring.formula import DEGREE_PRIOR, RECENT_PRIOR, Formula


def bhc(links: csr_array, sources: Array, lambda_: float) -> Array:
    """Every item's score. `links` is users × items, and `sources` is 1 at each source item."""
    user_degree = np.maximum(links.sum(axis=1), 1)
    item_degree = np.maximum(links.sum(axis=0), 1)
    warmth = links @ sources / user_degree
    return np.asarray(links.T @ warmth / item_degree**lambda_)


def diffuse(links: csr_array, sources: Array, formula: Formula, recent: Array) -> Array:
    """Every item's score under any formula. `sources` holds each item's weight."""
    user_degree = np.maximum(links.sum(axis=1), 1).astype(float)
    item_degree = np.maximum(links.sum(axis=0), 1).astype(float)

    def one_pass(heat: Array) -> Array:
        warmth = links @ (heat * item_degree**-formula.source_exponent)
        warmth = (warmth * user_degree**-formula.user_exponent) ** formula.sharpness
        return np.asarray(links.T @ warmth * item_degree**-formula.item_exponent)

    score = one_pass(sources)
    if formula.second_order:
        score = score + formula.second_order * one_pass(score)
    trend = (recent + RECENT_PRIOR) / (links.sum(axis=0) + DEGREE_PRIOR)
    return np.asarray(score * trend**formula.trend)

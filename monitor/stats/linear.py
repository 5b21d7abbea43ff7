"""Weighted least squares for each row at once. Shapes are by row, shape and bin."""

import numpy as np

from monitor.stats.arrays import Floats


def mixed(shapes: Floats, amounts: Floats) -> Floats:
    """By row and bin."""
    mixture: Floats = np.einsum("rs,rsb->rb", amounts, shapes)
    return mixture


def times(matrix: Floats, vector: Floats) -> Floats:
    product: Floats = np.einsum("rij,rj->ri", matrix, vector)
    return product


def inner(shapes: Floats, others: Floats) -> Floats:
    """Of each shape with each of the others."""
    return shapes @ others.swapaxes(-1, -2)


def normal_equations(shapes: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The two matrices whose product turns observed shares into amounts of the shapes."""
    weighted = shapes / noise[:, None]
    gram = inner(weighted, shapes)
    ridge = np.eye(gram.shape[-1]) * (1e-12 * gram + 1e-30)
    return np.linalg.inv(gram + ridge).astype(np.float64, copy=False), weighted

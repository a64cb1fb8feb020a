"""Synthetic matrices, and the textbook factorizers that GBMF is measured against."""

import numpy as np


def planted(shape, rank, noise, seed=0, density=0.12):
    """A Boolean product with a share of its cells flipped, and the product itself."""
    rng = np.random.default_rng(seed)
    clean = product(rng.random((shape[0], rank)) < density, rng.random((rank, shape[1])) < density)
    return clean ^ (rng.random(shape, np.float32) < noise), clean


def bar_images(count, seed=0):
    """The paper's 15 × 25 images, one a row, and the 40 bars that they are made of."""
    rows, columns = np.divmod(np.arange(15 * 25), 25)
    bars = np.concatenate((rows == np.arange(15)[:, None], columns == np.arange(25)[:, None]))
    chosen = np.random.default_rng(seed).random((count, 40)) < np.repeat([0.2, 0.3], [15, 25])
    return product(chosen, bars), bars


def product(w, h):
    return w.astype(np.float32) @ h.astype(np.float32) > 0


def grecond(ones, rank):
    """Belohlavek and Vychodil's algorithm. Returns the error after each factor, from none."""
    cells, left = ones.astype(np.float32), ones.astype(np.float32)
    errors = [int(ones.sum())]
    while len(errors) <= rank and errors[-1]:
        rows, best = np.arange(len(ones)), 0
        while True:
            inside = cells[rows]
            closures = inside.T @ inside == inside.sum(axis=0)[:, None]
            gains = (inside.T @ left[rows] * closures).sum(axis=1)
            if gains.max() <= best:
                break
            column, best = gains.argmax(), gains.max()
            rows, columns = rows[ones[rows, column]], closures[column]
        left[np.ix_(rows, columns)] = 0
        errors.append(errors[-1] - int(best))
    return errors


def asso(ones, rank):
    """Miettinen's algorithm. Returns its least error over five thresholds."""
    cells, errors = ones.astype(np.float32), []
    confidence = cells.T @ cells / np.maximum(cells.sum(axis=0), 1)[:, None]
    for threshold in (0.5, 0.6, 0.7, 0.85, 1):
        candidates, covered = confidence >= threshold, np.zeros_like(ones)
        for _ in range(rank):
            gains = ((2 * cells - 1) * ~covered) @ candidates.T
            best = np.maximum(gains, 0).sum(axis=0).argmax()
            covered |= np.outer(gains[:, best] > 0, candidates[best])
        errors.append(int((covered != ones).sum()))
    return min(errors)


def thresholded_nmf(ones, rank):
    """scikit-learn's NMF, with the best pair of thresholds on its scaled factors."""
    from sklearn.decomposition import NMF

    model = NMF(rank, init="nndsvda", max_iter=2000, tol=1e-3)
    w, h = model.fit_transform(ones.astype(float)), model.components_
    w, h = w / (w.max(axis=0) + 1e-12), h / (h.max(axis=1, keepdims=True) + 1e-12)
    levels = np.linspace(0.1, 0.9, 9)
    return min(int((product(w > s, h > t) != ones).sum()) for s in levels for t in levels)

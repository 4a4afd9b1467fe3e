"""The chance that a weighted sum of chi-square variables is positive."""

import numpy as np
from scipy.special import expit

from netewas.arrays import Doubles

# Trapezoid nodes along a hyperbola. The integrand falls exponentially in this parameter.
STEP = 0.05
NODES = np.arange(0, 24, STEP)
# The contour leans right, towards 63° from the real axis, which damps the oscillation.
LEAN = 0.5
# These find the saddle point's logit to 2e-6. The integral holds for any point near it.
BISECTIONS = 25


def log_positive_probability(weights: Doubles, counts: Doubles) -> Doubles:
    """``log P(sum(weights[i] * chi2(counts[i])) > 0)`` for each row of ``weights``.

    This is Imhof's inversion integral, moved from the imaginary axis to a contour through the
    saddle point. It keeps its relative accuracy in the far tail, where genes are ranked.
    """
    weights = np.where(counts > 0, weights, 0)
    largest = weights.max(axis=1)
    positive = largest > 1e-14 * np.abs(weights).max(axis=1)
    negative = weights.min(axis=1) < 0
    log_p = np.where(negative, -np.inf, 0.0)
    mixed = positive & negative
    # The moment generating function is now prod((1 - scaled * z) ** -halves), for 0 < z < 1.
    scaled, halves = weights[mixed] / largest[mixed, None], counts / 2

    low, high = np.full((2, len(scaled), 1), [[[-30.0]], [[30.0]]])
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        saddle = expit(middle)
        slopes = scaled / (1 - scaled * saddle)
        rising = (slopes @ halves)[:, None] > 1 / saddle
        low, high = np.where(rising, low, middle), np.where(rising, middle, high)
    width = ((slopes**2 @ halves)[:, None] + saddle**-2) ** -0.5

    integral = np.zeros(len(scaled))
    for u in NODES:
        away = width * (LEAN * (np.cosh(u) - 1) + 1j * np.sinh(u))
        tangent = width * (LEAN * np.sinh(u) + 1j * np.cosh(u))
        ratio = np.exp(-np.log(1 - slopes * away) @ halves)
        term = ratio * (tangent / (saddle + away))[:, 0]
        integral += term.imag * (STEP if u else STEP / 2)
        if np.all(np.abs(term) < 1e-12 * integral):
            break
    log_p[mixed] = np.minimum(np.log(integral / np.pi) - np.log1p(-scaled * saddle) @ halves, 0)
    return log_p

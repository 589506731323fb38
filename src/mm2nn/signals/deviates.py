"""Between Student's t and the normal deviate that is as rare, by the approximation of Wallace (1959)."""

import numpy as np

from mm2nn.ir.columns import Numbers


def as_normal(ratios: Numbers, freedom: Numbers) -> Numbers:
    """So that a spread which rests on few values raises no more alarms. It is 0 where the ratio is missing."""
    return np.nan_to_num(np.copysign(np.sqrt(normal_square(ratios, freedom)), ratios), copy=False)


def normal_square(ratios: Numbers, freedom: Numbers) -> Numbers:
    """The square of `as_normal`."""
    return np.asarray(np.log1p(ratios**2 / freedom) * (freedom * ((8 * freedom + 1) / (8 * freedom + 3)) ** 2))


def as_student(sizes: Numbers, freedom: Numbers) -> Numbers:
    """The inverse of `as_normal`, for deviates above 0."""
    exponent = (sizes * (8 * freedom + 3) / (8 * freedom + 1)) ** 2 / freedom
    return np.asarray(np.sqrt(freedom * np.expm1(exponent.clip(max=100))))

"""Simulated wide tables: spectra of several kinds, correlated sensors, and tables in which a few columns matter."""

from collections.abc import Callable
from functools import partial

import numpy as np

Table = tuple[np.ndarray, np.ndarray]


def _bands(random: np.random.Generator, count: int, columns: int, width: float, peaks: int = 4) -> np.ndarray:
    along = np.linspace(0, 1, columns)
    centres, widths, heights = random.uniform((0, 0.5 * width, 0.2), (1, 1.5 * width, 1), (count, peaks, 3)).T
    return (heights[..., None] * np.exp(-(((along - centres[..., None]) / widths[..., None]) ** 2) / 2)).sum(axis=0)


def mixture(
    random: np.random.Generator,
    rows: int,
    columns: int,
    *,
    parts: int = 8,
    width: float = 0.05,
    noise: float = 0.003,
    scatter: float = 0.0,
    saturation: float = 0.0,
    uneven: bool = False,
    trace: float = 1.0,
    lab: float = 0.05,
    classes: int = 0,
) -> Table:
    """Beer's law, with light scatter, a detector that saturates, and noisy ends. The metric is the first part."""
    amounts = random.uniform(0.2, 1, (rows, parts))
    x = (amounts * np.append(trace, np.ones(parts - 1))) @ _bands(random, parts, columns, width)
    x = x / (1 + saturation * x)
    along = np.linspace(-1, 1, columns)
    gain, offset, tilt = scatter * random.normal(size=(3, rows, 1))
    x = (x + 1) * np.exp(gain) + offset + 0.3 * tilt * along
    x += noise * random.normal(size=x.shape) * (1 + 30 * uneven * along**8)
    y = amounts[:, 0] + 0.23 * lab * random.normal(size=rows)
    if classes:
        return x, np.argmax(np.column_stack([y, amounts[:, 1:classes]]), axis=1).astype(str)
    return x, y


def ratio(random: np.random.Generator, rows: int, columns: int) -> Table:
    """A property that is not linear in the amounts."""
    amounts = random.uniform(0.2, 1, (rows, 5))
    x = amounts @ _bands(random, 5, columns, 0.06) + 0.003 * random.normal(size=(rows, columns))
    return x, amounts[:, 0] / (amounts[:, 1] + 0.3) + amounts[:, 2] ** 2 + 0.03 * random.normal(size=rows)


def sensors(random: np.random.Generator, rows: int, columns: int, *, noise: float = 0.7, classes: int = 0) -> Table:
    """Readings in all sorts of units, which follow six hidden causes."""
    causes = random.normal(size=(rows, 6))
    x = causes @ random.normal(size=(6, columns)) / 2.5 + noise * random.normal(size=(rows, columns))
    y = causes @ random.normal(size=6) + 0.3 * random.normal(size=rows)
    return x * 10 ** random.uniform(-2, 2, columns), (y > 0).astype(str) if classes else y


def independent(random: np.random.Generator, rows: int, columns: int, *, law: Callable[..., np.ndarray]) -> Table:
    """Independent columns. The law reads some of them, wherever they stand."""
    x = random.uniform(-1, 1, (rows, columns))
    y = law(x[:, random.permutation(columns)].T)
    return x, y + 0.25 * y.std() * random.normal(size=rows)


KINDS: dict[str, Callable[[np.random.Generator, int, int], Table]] = {
    "clean": mixture,
    "noisy": partial(mixture, noise=0.05),
    "scatter": partial(mixture, scatter=0.15),
    "saturating": partial(mixture, saturation=0.4, scatter=0.03),
    "noisy ends": partial(mixture, noise=0.01, uneven=True),
    "many parts": partial(mixture, parts=25, noise=0.002),
    "narrow peaks": partial(mixture, width=0.006, parts=15, noise=0.03, scatter=0.02),
    "trace": partial(mixture, trace=0.02, noise=0.002),
    "poor lab": partial(mixture, lab=0.6),
    "ratio": ratio,
    "three classes": partial(mixture, noise=0.03, scatter=0.05, classes=3),
    "sensors": sensors,
    "sensors, two classes": partial(sensors, noise=1.5, classes=2),
    "dense": partial(independent, law=lambda x: 0.97 ** np.arange(len(x)) @ x),
    "five matter": partial(independent, law=lambda x: np.array([1, 0.8, 0.6, 0.4, 0.3]) @ x[:5]),
    "five bend": partial(independent, law=lambda x: np.sin(3 * x[0]) + 2 * x[1] ** 2 + x[2] * x[3] + (x[4] > 0)),
}

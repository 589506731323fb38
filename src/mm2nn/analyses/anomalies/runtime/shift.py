"""How far each signal's level lies from where it has been of late.

A log holds few independent values of a slow signal, but many of its changes. So a limit on these holds whether the
signal comes back, walks or trends.
"""

import numpy as np

from mm2nn.ir.columns import Numbers

MARKS = 15  # earlier levels. Their median forgets a spike or a brief fault at once, where a mean would ring on.


def shift_of(level: Numbers, age: int, marks: Numbers, stride: int) -> tuple[Numbers, Numbers]:
    """From the median of every so many earlier levels. `age` samples came before and left the `marks`; also the new."""
    counts = (age + np.arange(len(level) + 1)) // stride  # of the marks before each sample, and after the last
    marks = np.vstack([marks, level[np.diff(counts) > 0]])
    known = np.arange(counts[0], counts[-1] + 1).clip(max=MARKS)
    windows = marks[np.arange(len(known))[:, None] + np.arange(MARKS)]
    windows[np.arange(MARKS) < MARKS - known[:, None]] = np.inf
    medians = np.sort(windows, axis=1)[np.arange(len(known)), known // 2]
    shift = np.zeros_like(level)
    np.subtract(level, medians[counts[:-1] - counts[0]], out=shift, where=counts[:-1, None] > 2)
    return shift, marks[-MARKS:]

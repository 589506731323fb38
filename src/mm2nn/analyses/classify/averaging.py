"""`balance dtw`: the rarer classes get made-up windows."""

from dataclasses import replace

import numpy as np

from mm2nn.learning.classify.windows import Windows
from mm2nn.signals.balancing import made_up


def balanced(windows: Windows, seed: int) -> Windows:
    made, origins = made_up(windows.values, windows.classes, seed)
    every = windows.take(np.append(np.arange(len(windows)), origins))
    return replace(every, values=np.concatenate([windows.values, made]))

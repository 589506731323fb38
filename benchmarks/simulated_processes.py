"""Random processes whose truth is known, with the traits that plant data has."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

ROWS = (40, 80, 150, 300, 600, 2_000)
TIES = ("none", "pair", "common cause", "curve", "recipes", "tool")
TRAITS = ("plain", "lots", "drift", "gaps", "percentage", "count", "mostly zero", "wild values", "rare levels", "skew")
FUTURE = 0.25  # of the log's length: how far ahead a drifting process is scored
FRESH_ROWS = 2_000


@dataclass
class Process:
    """Its seed decides everything. Each trait comes up in turn, and half of the processes have a second one."""

    seed: int
    random: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.random = random = np.random.default_rng([self.seed, 1])
        self.rows, self.tie = int(random.choice(ROWS)), str(random.choice(TIES))
        self.traits = {TRAITS[self.seed % len(TRAITS)], str(random.choice([*TRAITS, *["plain"] * len(TRAITS)]))}
        self.width = int(random.integers(2, 4 + self.rows // 40 if self.rows < 200 else 10))
        self.names = [f"x{k}" for k in range(self.width)]
        self.is_even = random.random(self.width) < 0.5
        self.origins, self.scales = random.uniform(0, 500, self.width), 10 ** random.uniform(-1, 2, self.width)
        self.slopes = random.normal(size=self.width) * (random.random(self.width) < 0.7)
        self.slopes[:2] = random.uniform(0.7, 1.5, 2) * random.choice([-1, 1]) * np.array([1, 0.6])
        self.bends = random.normal(0, 0.4, 3) * (random.random(3) < 0.6)
        self.recipes = random.uniform(-1.5, 1.5, (4, self.width))
        self.recipes[:, :2] = [[-1.3, -1.3], [-1.3, 0], [0, -1.3], [1.3, 1.3]]
        levels = 3 if "rare levels" not in self.traits else max(self.rows // 12, 5)
        self.offsets, shares = random.normal(0, 0.7, levels), 1 / np.arange(1, levels + 1) ** 1.2
        self.shares = shares / shares.sum()
        self.has_tool = self.tie == "tool" or "rare levels" in self.traits
        self.noise = float(random.choice([0.1, 0.15, 0.25, 0.35, 0.5, 0.8, 1.5]))
        self.declares_order = "drift" in self.traits and random.random() < 0.7
        self.spread = 1.0
        self.spread = float(self._signal(*self._inputs(4_000)).std())
        self.walk = np.cumsum(random.normal(0, self._step, self.rows))

    def __str__(self) -> str:
        traits = sorted(self.traits - {"plain"}) + ["undeclared"] * ("drift" in self.traits and not self.declares_order)
        return f"{self.rows} rows, {self.width} inputs, tie: {self.tie}" + "".join(f", {one}" for one in traits)

    @property
    def model(self) -> str:
        keys = ['group by "lot"'] * ("lots" in self.traits) + ['order by "t"'] * self.declares_order
        ranges = zip(self.names, self.origins - 3 * self.scales, self.origins + 3 * self.scales, strict=True)
        inputs = [f"parameter {name} in {low:.3f} .. {high:.3f}" for name, low, high in ranges]
        inputs += ["parameter tool: category"] * self.has_tool
        metric = "metric y [%] in 0 .. 100" if self._kind == "percentage" else "metric y"
        return "\n".join([f'data "rows.csv" {{ {" ".join(keys)} }}', "process P {", *inputs, metric, "}", "predict y"])

    def history(self) -> pd.DataFrame:
        table = self._rows(self.rows, self.walk)
        if "wild values" in self.traits:
            for column, code in (("x0", 9.9e37), (self.names[-1], -9999.0), ("y", 32767.0)):
                table.loc[self.random.choice(self.rows, self.rows // 100 + 1), column] = code
        return table

    def fresh(self) -> pd.DataFrame:
        """New lots and, under drift, many of the courses that the process could take next."""
        steps = self.random.normal(0, self._step, (FRESH_ROWS // (ahead := int(FUTURE * self.rows)) + 1, ahead))
        return self._rows(FRESH_ROWS, (self.walk[-1] + steps.cumsum(axis=1)).ravel()[:FRESH_ROWS])

    def odd(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Rows that the process never makes, by what is odd in them."""
        z, tool = self._inputs(300)
        yield "beyond the range", self._table(z + 8 * np.eye(self.width)[0], tool)
        if "gaps" in self.traits:
            yield "dead sensor", self._table(z, tool).assign(x0=np.nan)
        side = self.random.choice([-1, 1], len(z)) * self.random.uniform(0.8, 1.1, len(z))
        if self.tie in ("pair", "common cause", "recipes"):
            z[:, 0], z[:, 1] = 1.1 * side, -1.1 * side
        elif self.tie == "curve":
            z[:, 0], z[:, 1] = 0.2 * side, np.abs(side)
        elif self.tie == "tool":
            z[:, 0], tool = np.abs(side), np.zeros(len(z), int)
        if self.tie != "none":
            yield "unseen combination", self._table(z, tool)

    @property
    def _kind(self) -> str:
        return next((one for one in ("percentage", "count", "mostly zero", "skew") if one in self.traits), "")

    @property
    def _step(self) -> float:
        return ("drift" in self.traits) * self.noise * 1.5 / np.sqrt(self.rows)

    def _inputs(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """In standard deviations, roughly; and the tool."""
        random, tool = self.random, self.random.choice(len(self.shares), count, p=self.shares)
        z = random.normal(size=(count, self.width))
        if self.tie == "common cause":
            z = 0.96 * random.normal(size=(count, 1)) + 0.28 * z
        z = np.where(self.is_even, 3.4 * ndtr(z) - 1.7, z)
        if self.tie == "pair":
            z[:, 1] = z[:, 0] + 0.12 * z[:, 1]
        elif self.tie == "curve":
            z[:, 0] = random.uniform(-1.7, 1.7, count)
            z[:, 1] = z[:, 0] ** 2 - 1 + 0.12 * z[:, 1]
        elif self.tie == "recipes":
            z = self.recipes[random.integers(4, size=count)] + 0.12 * z
        elif self.tie == "tool":
            z[:, 0] = np.where(tool == 0, -1, 1) * random.uniform(0, 1.7, count)
        return z, tool

    def _signal(self, z: np.ndarray, tool: np.ndarray) -> np.ndarray:
        bends = np.column_stack([z[:, 0] * z[:, -1], z[:, 1] ** 2 - 1, 2 * np.sin(2 * z[:, 0])]) @ self.bends
        return (z @ self.slopes + bends + self.has_tool * self.offsets[tool]) / self.spread

    def _rows(self, count: int, drift: np.ndarray) -> pd.DataFrame:
        lot = np.arange(count) // max(self.rows // 25, 4)
        shift = drift + ("lots" in self.traits) * self.noise * self.random.normal(size=lot[-1] + 1)[lot]
        table = self._table(*self._inputs(count), shift).assign(lot=lot, t=np.arange(count))
        for name in self.names[:3] if "gaps" in self.traits else ():
            table.loc[self.random.random(count) < 0.06, name] = np.nan
        return table

    def _table(self, z: np.ndarray, tool: np.ndarray, shift: np.ndarray | float = 0.0) -> pd.DataFrame:
        random, expected = self.random, self._signal(z, tool) + shift
        latent = expected + self.noise * random.normal(size=len(z))
        y = {
            "percentage": lambda: np.minimum(104 * expit(2.2 + latent), 100),
            "count": lambda: random.poisson(np.exp(np.minimum(1 + expected, 5))),
            "mostly zero": lambda: 10 * np.maximum(latent - np.quantile(expected, 0.7), 0),
            "skew": lambda: 20 * np.exp(np.minimum(0.6 * latent, 3)),
        }.get(self._kind, lambda: 50 + 5 * latent)()
        table = pd.DataFrame(self.origins + self.scales * z, columns=self.names).round(4)
        return table.assign(tool=[f"T{k}" for k in tool], y=np.round(y, 3))

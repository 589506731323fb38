"""Designed experiments on simulated processes: their analysis, their efficiency, and the runs to an optimum.

`efficiency` needs pyDOE3. `loop` runs BayBE too, if that is installed.
"""

import argparse
from importlib.util import find_spec
from itertools import combinations_with_replacement
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from optimum import LAWS
from scipy.stats import qmc

import mm2nn

DESIGNS = {"factorial": (3, 8), "fraction": (5, 16), "Plackett-Burman": (7, 12), "central composite": (3, 17)}
FIRST_RUNS, FURTHER_RUNS, MOST_RUNS, NEAR = 13, 4, 100, 0.02
HYPERCUBES = (13, 17, 25, 35, 50, 70, 100)


def run(names: str, statement: str, table: pd.DataFrame | None, seed: int) -> tuple[Any, dict[str, Any]]:
    """The proposed runs or else the trained model, and the summary."""
    with TemporaryDirectory() as folder:
        model, data = Path(folder, "m.mfg"), None if table is None else Path(folder, "runs.csv")
        model.write_text(
            f"process P {{ {' '.join(f'parameter {one} in 0 .. 1' for one in names)} metric y }} {statement}"
        )
        if table is not None:
            table.to_csv(data, index=False)
        (built,) = mm2nn.build(model, Path(folder, "out"), data, seed)
        sheet = built.folder / "experiments.csv"
        return pd.read_csv(sheet)[list(names)] if sheet.exists() else mm2nn.load(built.folder), built.summary


def backward_elimination(x: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> pd.Series:
    """From all terms that the runs can estimate, down to those with p under 0.1."""
    kept: list[str] = []
    for name in x:
        if len(kept) < len(y) - 2 and np.linalg.matrix_rank(x[[*kept, name]]) > len(kept):
            kept.append(name)
    while len(kept) > 1 and (chances := sm.OLS(y, x[kept]).fit().pvalues[1:]).max() > 0.1:
        kept.remove(chances.idxmax())
    return sm.OLS(y, x[kept]).fit().predict(new[kept])


def terms_of(table: pd.DataFrame) -> pd.DataFrame:
    coded = 2 * table - 1
    products = {a + b: coded[a] * coded[b] for a, b in combinations_with_replacement(table, 2)}
    return sm.add_constant(coded).join(pd.DataFrame(products))


def analysis(seeds: int) -> None:
    """Three factors act, and some of their products. Sizes are log-normal, about three times the noise."""
    rows = []
    for name, (factors, runs) in DESIGNS.items():
        names = "abcdefg"[:factors]
        design = run(names, f"optimize {{ maximize y experiments {runs} }}", None, 0)[0]
        x = terms_of(design)
        for seed in range(seeds):
            random = np.random.default_rng(seed)
            acting, new = (
                set(random.choice(list(names), 3, False)),
                pd.DataFrame(random.random((200, factors)), columns=list(names)),
            )
            acts = [
                set(term) <= acting and x[term].std() > 0 and (len(term) == 1 or random.random() < 0.3) for term in x
            ]
            weights = acts * random.lognormal(1, 0.6, len(acts)) * random.choice([-1, 1], len(acts))
            y, truth = 100 + x @ weights + random.normal(size=runs), 100 + terms_of(new) @ weights
            model, summary = run(names, "predict y", design.assign(y=y), seed)
            guesses = {"mm2nn": model.predict(new).predicted_y, "backward": backward_elimination(x, y, terms_of(new))}
            scored, fresh = model.predict(new), truth + random.normal(size=len(new))
            errors = {who: ((guess - truth) ** 2).mean() ** 0.5 for who, guess in guesses.items()}
            held = fresh.between(scored.lower_y, scored.upper_y).mean()
            rows.append({"design": name, **errors, "in the interval": held, "poor": summary["grade"] == "poor"})
    print(pd.DataFrame(rows).groupby("design", sort=False).mean().round(2))


def efficiency(seeds: int) -> None:
    """The D-efficiency of the planned design, over that of pyDOE3's classic one with as many runs and centre points."""
    import pyDOE3 as classic

    screening = [*map(classic.ff2n, (2, 3, 4, 5)), *map(classic.pbdesign, (5, 7, 9, 11, 13, 15, 17, 19, 23))]
    fractions = map(classic.fracfact, ("a b c abc", "a b c d abcd", "a b c d abc abd acd bcd", "a b c d e abcd abce"))
    composites = (classic.ccdesign(factors, (0, 3), face="ccf") for factors in range(2, 7))
    surfaces = [*composites, *(classic.bbdesign(factors, 3) for factors in range(3, 8))]
    for kind, designs in (("screening", [*screening, *fractions]), ("surface", surfaces)):
        for design in designs:
            names = "abcdefghijklmnopqrstuvw"[: design.shape[1]]
            asked = f"design {kind} experiments {len(design)} centre points {(~design.any(axis=1)).sum()}"
            planned = (run(names, f"optimize {{ maximize y {asked} }}", None, seed)[0] for seed in range(seeds))
            tables = [pd.DataFrame((design + 1) / 2, columns=list(names)), *planned]
            xs = [terms_of(table).to_numpy()[:, : len(names) + 1 if kind == "screening" else None] for table in tables]
            theirs, *ours = (np.exp(np.linalg.slogdet(x.T @ x)[1] / x.shape[1]) for x in xs)
            print(f"{kind}, {len(names)} factors, {len(design)} runs: {min(ours) / theirs:.1%}")


def loop(seeds: int) -> None:
    """Until the advised settings are truly within 2% of the least value. The noise is 1%."""
    grid = pd.DataFrame(np.mgrid[0:1:101j, 0:1:101j, 0:1:101j].reshape(3, -1).T, columns=list("abc"))
    for name, law in LAWS.items():
        goal = (1 + NEAR) * law(grid).min()
        print(name, *(runs_needed(law, goal, seed) for seed in range(seeds)), sep="; ")


def runs_needed(law: Any, goal: float, seed: int) -> str:
    random = np.random.default_rng(seed)

    def made(runs: pd.DataFrame) -> pd.DataFrame:
        return runs.assign(y=law(runs) * random.normal(1, 0.01, len(runs)))

    def advise(table: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
        further, summary = run("abc", f"optimize {{ minimize y experiments {FURTHER_RUNS} }}", table, seed)
        return further, bool(summary["settings"]) and law(pd.Series(summary["settings"])) <= goal

    table = made(run("abc", f"optimize {{ minimize y experiments {FIRST_RUNS} }}", None, seed)[0])
    while True:
        further, is_near = advise(table)
        if is_near or len(table) >= MOST_RUNS:
            break
        table = pd.concat([table, made(further)], ignore_index=True)
    cubes = (pd.DataFrame(qmc.LatinHypercube(3, rng=seed).random(size), columns=list("abc")) for size in HYPERCUBES)
    blind = next((len(cube) for cube in cubes if advise(made(cube))[1]), f"over {MOST_RUNS}")
    peer = f" and {runs_of_baybe(made, law, goal, seed)} of BayBE" if find_spec("baybe") else ""
    return f"{len(table)} runs, against {blind} of a Latin hypercube{peer}"


def runs_of_baybe(made: Any, law: Any, goal: float, seed: int) -> int:
    """With its defaults, in rounds of the same sizes. Its advice is the best of its posterior mean."""
    from baybe import Campaign
    from baybe.parameters import NumericalContinuousParameter
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget
    from baybe.utils.random import set_random_seed

    set_random_seed(seed)
    space = SearchSpace.from_product([NumericalContinuousParameter(name, (0, 1)) for name in "abc"])
    campaign = Campaign(space, NumericalTarget("y", minimize=True).to_objective())
    grid = pd.DataFrame(np.mgrid[0:1:21j, 0:1:21j, 0:1:21j].reshape(3, -1).T, columns=list("abc"))
    campaign.add_measurements(made(campaign.recommend(FIRST_RUNS)))
    while len(campaign.measurements) < MOST_RUNS:
        if law(grid.loc[campaign.posterior_stats(grid, ["mean"]).y_mean.idxmin()]) <= goal:
            break
        campaign.add_measurements(made(campaign.recommend(FURTHER_RUNS)))
    return len(campaign.measurements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["analysis", "efficiency", "loop"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    {"analysis": analysis, "efficiency": efficiency, "loop": loop}[options.part](options.seeds)


if __name__ == "__main__":
    main()

"""Public tables of numbers, each read from its own folder under the one that `--data` names."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd


def public_tables(data: Path) -> Iterator[tuple[str, pd.DataFrame, "pd.Series[float]"]]:
    """Each table's name, inputs and metric. docs/figures.md gives the sources."""
    concrete = pd.read_csv(data / "uci-concrete/Concrete_Data.csv", sep=";").drop_duplicates()
    yield "concrete", concrete.iloc[:, :-1], concrete.iloc[:, -1]

    prints = pd.read_csv(data / "printed-crossed-barrel/Crossed barrel_dataset.csv")
    designs = prints.groupby(list(prints.columns[:4]), as_index=False).mean()  # or repeats would straddle the split
    yield "crossed barrel", designs.iloc[:, :4], designs["toughness"]

    turbine = pd.read_csv(data / "gas-turbine-emissions/gt_2015.csv")
    yield "gas turbine NOx", turbine.drop(columns=["CO", "NOX"]), turbine["NOX"]

    plant = pd.read_excel(data / "ccpp-power-plant/Folds5x2_pp.xlsx")
    yield "power plant", plant.drop(columns="PE"), plant["PE"]

    steel = pd.read_csv(data / "steel-industry-energy/Steel_industry_data.csv").select_dtypes("number")
    yield "steel energy", steel.drop(columns=["Usage_kWh", "CO2(tCO2)"]), steel["Usage_kWh"]

"""Files to typed tables, and splits of their rows."""

from mm2nn.data.csv_output import write_csv
from mm2nn.data.dataset import Dataset, Join, Nearest, Query
from mm2nn.data.errors import DataError
from mm2nn.data.loader import load, load_if_any
from mm2nn.data.times import Clock, Times

__all__ = ["Clock", "DataError", "Dataset", "Join", "Nearest", "Query", "Times", "load", "load_if_any", "write_csv"]

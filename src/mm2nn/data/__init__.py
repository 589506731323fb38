"""Files to typed tables, and splits of their rows."""

from mm2nn.data.dataset import Dataset, Query
from mm2nn.data.errors import DataError
from mm2nn.data.loading import load
from mm2nn.data.writing import write_csv

__all__ = ["DataError", "Dataset", "Query", "load", "write_csv"]

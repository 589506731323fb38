import pytest

from mm2nn.common.errors import InputError
from mm2nn.language import read_model


@pytest.fixture
def read(tmp_path):
    """Reads a model from its text; further files go beside it, as NAME.csv."""

    def read(text, data=None, **tables):
        for name, table in tables.items():
            (tmp_path / f"{name}.csv").write_text(table, encoding="utf-8")
        (tmp_path / "model.mfg").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_model(tmp_path / "model.mfg", data and tmp_path / data)

    return read


@pytest.fixture
def faults(read):
    def faults(text, **files):
        with pytest.raises(InputError) as raised:
            read(text, **files)
        return raised.value.faults

    return faults

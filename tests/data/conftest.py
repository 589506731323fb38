import pytest

from mm2nn.data import DataError, Query, load
from mm2nn.ir.program import Field, Program


@pytest.fixture
def read(tmp_path):
    """Saves a text or bytes and loads it. A plain name stands for a number field."""

    def read(content, *fields, steps=(), **query):
        path = tmp_path / "cuts.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        fields = tuple(Field(field, field) if isinstance(field, str) else field for field in fields)
        return load(Query(str(path), Program(fields, steps), **query))

    return read


@pytest.fixture
def values(read):
    """The loaded columns as lists, with None for a gap."""

    def values(*arguments, **query):
        table = read(*arguments, **query).table
        return table.astype(object).where(table.notna(), None).to_dict("list")

    return values


@pytest.fixture
def faults(read):
    """Messages by column and check."""

    def faults(*arguments, **query):
        with pytest.raises(DataError) as raised:
            read(*arguments, **query)
        return {(column, fault.check): fault.message for column, fault in raised.value.problems}

    return faults

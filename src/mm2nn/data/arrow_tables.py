"""Typed tables as compressed Arrow streams, for what mm2nn stores of a plant's rows."""

import pandas as pd
import pyarrow as pa


def encode_table(table: pd.DataFrame) -> bytes:
    """Without its index. The same table always gives the same bytes."""
    columns, sink = pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata(), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, columns.schema, options=options) as writer:
        writer.write_table(columns)
    return bytes(sink.getvalue())


def decode_table(content: bytes) -> pd.DataFrame:
    """Undoes `encode_table`."""
    table: pd.DataFrame = pa.ipc.open_stream(content).read_all().to_pandas(use_threads=False)
    return table.copy()  # Arrow's own memory can't be written to

"""A query as a result keeps it, so that new data is read as the training data was."""

from dataclasses import replace
from pathlib import Path

from mm2nn.data.dataset import Join, Loaded, Nearest, Query
from mm2nn.data.frames import Frame
from mm2nn.data.sources import for_new_data
from mm2nn.data.times import Clock
from mm2nn.ir.expressions import Call, Constant, Reference
from mm2nn.ir.program import Define, Field, Program

QUERY_PARTS = Query, Clock, Join, Nearest, Program, Field, Define, Call, Constant, Reference  # for `loads`


def for_keeping(query: Query) -> Query:
    """Without its path. A joined file that lies beside the data is named from there."""
    joins = tuple(join if isinstance(query.path, Loaded) else _movable(join, query.path) for join in query.joins)
    return replace(query, path="", reading=for_new_data(query.reading), joins=joins, only=())


def for_data(kept: Query, data: str) -> Query:
    """A joined file that lay beside the first data is looked for beside the new data."""
    joins = (
        join if "database" in join.reading else replace(join, path=str(Path(data).parent / join.path))
        for join in kept.joins
    )
    return replace(kept, path=data, joins=tuple(joins))


def _movable(join: Join, data: str) -> Join:
    if "database" in join.reading:
        return join
    path, home = Path(join.path).resolve(), Path(data).parent.resolve()
    is_beside = path.is_relative_to(home) and not isinstance(data, Frame)
    return replace(join, path=str(path.relative_to(home) if is_beside else path))

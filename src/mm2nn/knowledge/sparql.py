"""Users' queries: they only read, and only this base."""

import re
from typing import Any

from pyoxigraph import QueryBoolean, QueryTriples, Store

from mm2nn.core.faults import InputError
from mm2nn.knowledge.vocabulary import PREFIXES

LONGEST_QUERY, MOST_BRACKETS = 10_000, 200  # the parser recurses
MOST_ROWS = 1_000_000

Rows = list[dict[str, str | None]]


def checked(sparql: str) -> str:
    if len(sparql) > LONGEST_QUERY or sum(map(sparql.count, "({[!")) > MOST_BRACKETS:
        raise InputError(f"a query holds at most {LONGEST_QUERY:,} characters and {MOST_BRACKETS} brackets")
    sparql = re.sub(r"\\(?:u00|U000000)([46][1-9a-fA-F]|[57][0-9aA])", lambda code: chr(int(code[1], 16)), sparql)
    # Misspelt, the word is as good as before in a name, a text or a comment, and a syntax error only as a keyword.
    try:
        Store().query(re.sub("(?<=ser)v(?=ice)", "q", sparql, flags=re.IGNORECASE), prefixes=PREFIXES)
    except (SyntaxError, RuntimeError) as error:
        if re.search(r"(?<![\w?$:])service\b", sparql, re.IGNORECASE):
            raise InputError("SERVICE is refused, since a query reads only this knowledge base") from None
        if re.search(r"(?<![\w?$:])(insert|delete|load|clear|drop)\b", sparql, re.IGNORECASE):
            raise InputError("a query only reads: use SELECT, ASK, CONSTRUCT or DESCRIBE") from None
        raise InputError(f"this is no valid SPARQL query: {' '.join(str(error).split())[:200]}") from None
    return sparql


def answered(store: Store, sparql: str) -> Rows:
    """The query must have been `checked`."""
    found: Any = store.query(sparql, prefixes=PREFIXES)
    if isinstance(found, QueryBoolean):
        return [{"answer": str(bool(found)).lower()}]
    is_graph = isinstance(found, QueryTriples)
    names = ["subject", "predicate", "object"] if is_graph else [variable.value for variable in found.variables]
    rows: Rows = []
    for row in found:
        if len(rows) == MOST_ROWS:
            raise InputError(f"the answer has more than {MOST_ROWS:,} rows; narrow the query, or add a LIMIT")
        rows.append(dict(zip(names, map(_text, row), strict=True)))
    return rows


def _text(value: Any) -> str | None:
    return None if value is None else str(getattr(value, "value", value))

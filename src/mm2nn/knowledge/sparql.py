"""Users' queries: they only read, only this base, and not for long.

Oxigraph can't be interrupted, so each runs in a process of its own: this module, as a program.
"""

import faulthandler
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from pyoxigraph import QueryBoolean, QueryTriples, Store

from mm2nn.common.errors import InputError
from mm2nn.knowledge.database import Database
from mm2nn.knowledge.vocabulary import PREFIXES

LONGEST_QUERY, MOST_BRACKETS = 10_000, 200  # the parser recurses
MOST_ROWS, SECONDS = 1_000_000, 30.0

QueryRows = list[dict[str, str | None]]


def run_query(base: Path, sparql: str, seconds: float) -> QueryRows:
    """Answers a user's query in a process of its own, which ends after `seconds`."""
    if not 0 < seconds <= 1e6:
        raise InputError("the time limit of a query is a number of seconds above 0")
    command = [sys.executable, "-P", "-m", __name__, str(base), str(seconds)]
    done = subprocess.run(command, input=json.dumps(sparql).encode(), capture_output=True, check=False)
    if done.stderr.startswith(b"Timeout"):
        raise InputError(f"the query was stopped after {seconds:g} s; narrow it, or allow more with --seconds")
    if done.returncode:
        raise InputError("the query could not be answered, perhaps for lack of memory; narrow it")
    answer: QueryRows | str = json.loads(done.stdout)
    if isinstance(answer, str):
        raise InputError(answer)
    return answer


def _check_query(sparql: str) -> str:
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


def _answer(store: Store, sparql: str, seconds: float) -> QueryRows:
    """The wait for the base does not count. The watchdog also ends a query whose caller was killed."""
    faulthandler.dump_traceback_later(seconds, exit=True)
    found: Any = store.query(_check_query(sparql), prefixes=PREFIXES)
    if isinstance(found, QueryBoolean):
        return [{"answer": str(bool(found)).lower()}]
    is_graph = isinstance(found, QueryTriples)
    names = ["subject", "predicate", "object"] if is_graph else [variable.value for variable in found.variables]
    rows: QueryRows = []
    for row in found:
        if len(rows) == MOST_ROWS:
            raise InputError(f"the answer has more than {MOST_ROWS:,} rows; narrow the query, or add a LIMIT")
        rows.append(dict(zip(names, map(_text, row), strict=True)))
    return rows


def _text(value: Any) -> str | None:
    return None if value is None else str(getattr(value, "value", value))


def _main(base: str, seconds: str) -> None:
    sparql = json.load(sys.stdin).encode(errors="replace").decode()
    try:
        print(json.dumps(Database(Path(base)).read(lambda store: _answer(store, sparql, float(seconds)))))
    except InputError as error:
        print(json.dumps(str(error)))


if __name__ == "__main__":
    _main(*sys.argv[1:])

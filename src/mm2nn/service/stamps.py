"""A page carries the stamp of what it shows, so that it never mixes two versions of a model unnoticed."""

from hashlib import sha256

import orjson
from starlette.exceptions import HTTPException


def stamp_of(*parts: object) -> str:
    """The parts are digests of files, so a rollback gives the earlier stamp again."""
    return sha256(orjson.dumps(parts)).hexdigest()[:12]


def require_stamp(name: str, given: str | None, current: str) -> None:
    """A request with no stamp takes whichever version serves."""
    if given not in (None, current):
        raise HTTPException(409, f'"{name}" has changed since its page was opened; reload that page')

"""Updates our files in a folder, all or none, and touches nothing else in it.

The folder itself is never replaced, since other programs may be writing to files of their own there, or stand in it.
The new files are staged beside it. One rename moves them in as INCOMING, with a plan, and commits the update. Then
each takes its place, the index last. If the writer dies during those renames, the next reader or writer finishes them.

While a program has one of the files open on Windows, the update stands by as WAITING, and the earlier files stay whole.
"""

import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from pathlib import Path
from time import monotonic, sleep

from mm2nn.common.errors import InputError
from mm2nn.common.files import digest_of, is_held, move, remove, replace_file, sync_folder, writing_to

WAITING, INCOMING, FILES, PLAN = ".mm2nn-waiting", ".mm2nn-incoming", "files", "plan.json"
PATIENCE, POLL = 120, 0.25  # seconds

log = logging.getLogger(__name__)


@dataclass
class Update:
    """What a writer fills in."""

    staged: Path  # an empty folder for the new files
    earlier: Mapping[str, str] = field(default_factory=dict)  # the digests of what we wrote before, by path
    outdated: Sequence[str] = ()  # of those, the ones that must not keep their name even if they were edited


@contextmanager
def updating(folder: Path, index: str) -> Iterator[Update]:
    """The staged files take the place of the earlier ones if the block ends well. `index` is the one that lists them.

    An earlier file that was edited stays, under another name where ours returns.
    """
    folder = folder.resolve()
    workshop = _workshop(folder)
    with writing_to(folder), locked(folder):
        try:
            (staged := workshop / FILES).mkdir(parents=True)
            yield (update := Update(staged))
            _commit(update, folder, index)
            _admit(folder)
            _finish(folder)
        finally:
            _finish(folder)  # once more, if Ctrl-C came between the renames


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """No update of the folder is under way during the block."""
    from filelock import FileLock  # slow to import, and scoring seldom gets here

    folder = folder.resolve()
    with FileLock(lock_of(folder)):
        _admit(folder)
        _finish(folder)
        yield


def await_update(folder: Path, index: str) -> None:
    """For readers: waits for an update that is half done, or finishes it if its writer has died."""
    is_waiting = os.path.lexists(folder / WAITING / FILES / index)
    if is_waiting and (held := _first_held(folder, folder / WAITING)):
        _warn_once(f"{held} is open in another program. Until you close it, {folder} keeps its earlier files.")
    elif is_waiting or os.path.lexists(folder / INCOMING / FILES / index):
        try:
            with locked(folder):
                pass
        except OSError as error:
            raise InputError(f"{folder} is half updated, and that can't be finished: {error}") from None


def set_aside(path: Path) -> None:
    """Renames it to NAME.edited.EXT, or to the next such name that is free."""
    names = (f"{path.stem}.edited{number if number > 1 else ''}{path.suffix}" for number in count(1))
    move(path, next(spare for name in names if not os.path.lexists(spare := path.with_name(name))))


def lock_of(folder: Path) -> Path:
    """The file beside a folder that stays from our first update of it."""
    folder = folder.resolve()
    return folder.with_name(f".{folder.name}.lock")


def _workshop(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.writing")


def _commit(update: Update, folder: Path, index: str) -> None:
    coming = []
    for path in update.staged.rglob("*"):
        if path.is_dir():
            sync_folder(path)
            continue
        coming.append(name := path.relative_to(update.staged).as_posix())
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        if (folder / name).is_file():
            with suppress(OSError):  # a disk that has no permissions
                shutil.copymode(folder / name, path)
    sync_folder(update.staged)
    if not folder.exists():
        move(update.staged, folder)
        sync_folder(folder.parent)
        return
    earlier = {**update.earlier, index: digest_of(folder / index) if (folder / index).is_file() else ""}
    plan = {"coming": sorted(coming, key=index.__eq__), "earlier": earlier, "outdated": list(update.outdated)}
    replace_file(update.staged.with_name(PLAN), json.dumps(plan).encode())
    move(update.staged.parent, folder / (WAITING if _first_held(folder, update.staged.parent) else INCOMING))
    sync_folder(folder)


def _first_held(folder: Path, update: Path) -> Path | None:
    with suppress(FileNotFoundError):  # another process has carried it out
        plan = json.loads((update / PLAN).read_bytes())
        return next(filter(is_held, (folder / name for name in {*plan["coming"], *plan["earlier"]})), None)
    return None


def _admit(folder: Path) -> None:
    """Lets a waiting update in, once its files are closed."""
    if not (waiting := folder / WAITING).is_dir():
        return
    start, told = monotonic(), None
    while held := _first_held(folder, waiting):
        kept = f"The new files of {folder} are kept, and the next command that uses it puts them in place."
        if monotonic() - start >= PATIENCE:
            raise InputError(f"{held} is open in another program, such as Excel; close it. {kept}")
        if held != told and monotonic() - start >= POLL:
            log.warning("Waiting for you to close %s. You may also stop here. %s", told := held, kept)
        sleep(POLL)
    move(waiting, folder / INCOMING)


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _finish(folder: Path) -> None:
    """Each step may be repeated, wherever the last attempt ended."""
    shutil.rmtree(_workshop(folder), ignore_errors=True)
    if (incoming := folder / INCOMING).is_dir():
        _carry_out(folder, incoming / FILES, **json.loads((incoming / PLAN).read_bytes()))
        move(incoming, _workshop(folder))
        shutil.rmtree(_workshop(folder), ignore_errors=True)


def _carry_out(folder: Path, staged: Path, coming: list[str], earlier: dict[str, str], outdated: list[str]) -> None:
    def is_inside(name: str) -> bool:
        """The names come from a file that anybody may have edited."""
        return ".." not in Path(name).parts and (folder / name).parent.resolve().is_relative_to(folder)

    leaving = [name for name in earlier if name not in coming and is_inside(name)]
    waiting = [name for name in coming if is_inside(name) and (staged / name).is_file()]
    present = [name for name in leaving + waiting if os.path.lexists(folder / name)]
    edited = {
        name for name in present if not (folder / name).is_file() or digest_of(folder / name) != earlier.get(name)
    }
    for name in leaving:
        if name not in edited:
            _remove(folder, name)
        elif name in outdated:
            set_aside(folder / name)
    for name in waiting:
        if name in edited:
            set_aside(folder / name)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        move(staged / name, folder / name)
    for changed in {(folder / name).parent for name in leaving + waiting}:
        sync_folder(changed)


def _remove(folder: Path, name: str) -> None:
    """With the subfolders that it leaves empty."""
    remove(folder / name)
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()

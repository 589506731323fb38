"""Writes a package's folder whole, and replaces only files that an earlier package wrote."""

import json
from collections.abc import Collection, Mapping
from hashlib import sha256
from pathlib import Path

from mm2nn.core.faults import InputError
from mm2nn.core.folders import await_update, updating
from mm2nn.core.storage import digest_of

MANIFEST, FORMAT = "manifest.json", "mm2nn package 1"


def claim(folder: Path) -> dict[str, str]:
    """The digests of what an earlier package wrote there."""
    await_update(folder, MANIFEST)
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return {}
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] == FORMAT:
            return dict(manifest["files"])
    except (OSError, ValueError, LookupError, TypeError):
        pass
    raise InputError(f"{folder} exists and is not a package of mm2nn; choose another -o")


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    digests = {name: sha256(content).hexdigest() for name, content in files.items()}
    manifest = json.dumps({"format": FORMAT, "files": digests}, indent=2).encode()
    with updating(folder, MANIFEST) as update:
        update.earlier = claim(folder)
        _refuse_to_undo_changes(folder, update.earlier, files)
        for name, content in {**files, MANIFEST: manifest}.items():
            (update.staged / name).parent.mkdir(parents=True, exist_ok=True)
            (update.staged / name).write_bytes(content)


def _refuse_to_undo_changes(folder: Path, earlier: Mapping[str, str], coming: Collection[str]) -> None:
    """Refuses if one of our files was edited, or if the new package would take the place of one of the user's."""
    taken = {*earlier, *coming, *(parent.as_posix() for name in coming for parent in Path(name).parents[:-1])}
    for name in sorted(taken):
        if (path := folder / name).is_symlink() or (path.is_file() and digest_of(path) != earlier.get(name)):
            raise InputError(f"{path} holds changes of yours; move it away, or choose another -o")

"""Files, each kept under the hash of its content."""

import os
import re
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from mm2nn.core.faults import InputError


@dataclass(frozen=True)
class Shelf:
    folder: Path

    def put(self, content: bytes) -> str:
        """Whole or not at all. A damaged copy is replaced."""
        digest = sha256(content).hexdigest()
        if self.get(digest) is None:
            write_whole(self.folder / digest, content)
        return digest

    def get(self, digest: str) -> bytes | None:
        """None if it is missing or damaged."""
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise InputError(f'"{digest[:80]}" is no SHA-256 hash')
        path = self.folder / digest
        return content if path.is_file() and sha256(content := path.read_bytes()).hexdigest() == digest else None


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (staged := path.with_name(f".{uuid4().hex}.writing")).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    staged.replace(path)

import os
from pathlib import Path

import pytest
from hypothesis import settings

from support import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder with `data/` (public data sets) and `pmml/` (the schema and other tools' models)."""
    folder = Path(os.environ.get("MM2NN_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent; set MM2NN_SHARED")
    return folder

"""Exports with bytes changed, cut or repeated, as a bad disk or a careless edit leaves them."""

import random
from contextlib import suppress

import pytest

import mm2nn
from mm2nn.generators import pfa, pmml
from predictors import FIELDS, PREDICTORS, RAW, typed

RENDERERS = {"pmml": lambda predictor: pmml.render(predictor, typed(RAW, FIELDS)[:0]), "pfa": pfa.render}


def damaged(content, chance):
    start = chance.randrange(len(content))
    end = start + chance.choice([1, 1, 1, 5, 200])
    piece = content[start:end]
    instead = chance.choice([b"", piece * 2, piece * 2000, b"-", b"9" * 400, b"e999", b"[" * 5000, chance.randbytes(1)])
    return content[:start] + instead + content[end:]


@pytest.mark.parametrize("kind", RENDERERS)
def test_a_damaged_export_is_refused_or_scores(kind, tmp_path):
    chance, path, scored = random.Random(1), tmp_path / f"model.{kind}", 0
    documents = [RENDERERS[kind](predictor) for predictor in PREDICTORS.values()]
    for _ in range(400):
        path.write_bytes(damaged(chance.choice(documents), chance))
        with suppress(mm2nn.InputError):
            assert len(mm2nn.load(path).predict(RAW)) == len(RAW)
            scored += 1
    assert 0 < scored < 400

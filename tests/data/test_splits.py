import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mm2nn.data import splits

UNITS = st.lists(st.integers(0, 12), min_size=6, max_size=80).filter(lambda units: len(set(units)) > 2).map(np.array)


@given(UNITS, st.integers(2, 5))
def test_folds_test_each_row_once_and_part_no_unit(units, count):
    for folds in (splits.shuffled_folds(units, count, np.random.default_rng(0)), splits.blocks(units, count)):
        assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(units)))
        assert not any(set(units[fold.train]) & set(units[fold.test]) for fold in folds)


@given(UNITS, st.randoms())
def test_later_rows_are_later(units, random):
    order = np.array([random.randrange(20) for _ in units])
    for fold in splits.later(units, order, (0.5, 0.75)):
        assert order[fold.train].max() < order[fold.test].min()
        assert not set(units[fold.train]) & set(units[fold.test])


def test_a_table_sorted_by_level_gives_a_block_of_each_level():
    strata = np.array([2] * 6 + [0] * 3)
    assert [fold.test.tolist() for fold in splits.blocks(np.arange(9), 3, strata)] == [[0, 1, 6], [2, 3, 7], [4, 5, 8]]


def test_a_rare_stratum_reaches_every_fold():
    strata = np.array([1] * 3 + [0] * 97)
    folds = splits.shuffled_folds(np.arange(100), 3, np.random.default_rng(0), strata)
    assert [strata[fold.test].sum() for fold in folds] == [1, 1, 1]

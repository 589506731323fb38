import pytest
from hypothesis import given
from hypothesis import strategies as st

from mm2nn.transforms.vote_hidden import ballot, winner


@pytest.mark.parametrize(
    ("inputs", "votes", "chosen"),
    [
        (1, [1, None, 1, 1, None], 1),
        (2, [2, 1, 1, 3, None], 1),
        (3, [2, 2, 2, 7, 39], 2),
        (4, [2, 3, 2, 15, 8], 2),
        (10, [4, 9, 3, 1023, 4], 4),
    ],
)
def test_ballots_worked_by_hand(inputs, votes, chosen):
    assert list(ballot(inputs, 1).values()) == votes
    assert winner(votes) == chosen


def test_a_tie_goes_to_the_smaller_and_no_repeat_to_the_lower_median():
    assert winner([5, 5, 2, 2, 9]) == 2
    assert winner([9, 1, 4, None, 6]) == 4


@given(st.integers(1, 5000), st.integers(1, 50))
def test_the_winner_is_a_vote(inputs, outputs):
    votes = ballot(inputs, outputs).values()
    assert winner(votes) in set(votes) - {None}

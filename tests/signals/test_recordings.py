"""The one splitter of recordings, and the one buffer of a stream's samples."""

import json
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mm2nn.scoring.watcher import SampleBuffer, Samples
from mm2nn.signals.resampling import oldest_first, split_recording


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-1, 3)), max_size=12))
def test_a_recording_splits_where_a_key_changes_or_time_falls_or_jumps(rows):
    keys, steps = np.array(rows, int).reshape(-1, 2).T
    parts = split_recording(keys, seconds=steps.cumsum(), gap=2)
    assert [row for part in parts for row in range(part.start, part.stop)] == list(range(len(rows)))
    breaks = [row for row in range(1, len(rows)) if keys[row] != keys[row - 1] or not 0 <= steps[row] <= 2]
    assert [part.start for part in parts[1:]] == breaks


def test_only_a_recording_that_mostly_falls_is_turned_round():
    falling, set_back = np.array([5.0, 4, 3, 4]), np.array([3.0, 4, 5, 0])
    assert [one[oldest_first(one)].tolist() for one in (falling, set_back)] == [[4, 3, 4, 5], [3, 4, 5, 0]]


def test_a_buffer_keeps_times_and_gaps_through_json():
    values, buffer = np.array([0.0, 1, 2, 3, np.nan, 5, 6]), SampleBuffer(["x"])
    for start, stop in pairwise([0, 3, 5, 7]):
        samples = Samples({"x": values}, np.arange(7.0), "t{}".format).only(np.arange(start, stop))
        buffer.append(samples)
        buffer.discard(1)
        state, buffer = json.dumps(buffer.get_state(), allow_nan=False), SampleBuffer(["x"])
        buffer.set_state(*json.loads(state))
    assert buffer.get_state() == ([[3, 3], [4, None], [5, 5], [6, 6]], ["t3", "t4", "t5", "t6"])

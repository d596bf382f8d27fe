"""Temporal chunking: frames (T, n, d) to each joint's mean in equal spans, (n, chunks × d)."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from properties.strategies import arrays

from minigcn.skeletons.features import chunk

pytestmark = pytest.mark.properties
clips = st.tuples(st.integers(1, 12), st.integers(1, 5), st.integers(1, 3)).flatmap(arrays)
chunk_counts = st.integers(1, 8)  # often more than the frames


@given(clips, chunk_counts, st.integers(2, 5))
def test_repeating_every_frame_changes_nothing(frames, chunks, times):
    """The same motion at a higher frame rate has the same descriptor."""
    slow = np.repeat(frames, times, axis=0)
    assert_allclose(chunk(slow, chunks), chunk(frames, chunks), atol=1e-12)


@given(clips, chunk_counts)
def test_each_chunk_is_the_mean_of_its_span(frames, chunks):
    """Repeat each frame once for each chunk, and the spans are T whole frames each."""
    spans = np.split(np.repeat(frames, chunks, axis=0), chunks)
    expected = np.concatenate([span.mean(axis=0) for span in spans], axis=1)
    assert_allclose(chunk(frames, chunks), expected, atol=1e-12, strict=True)


@given(clips, chunk_counts)
def test_every_frame_counts_equally(frames, chunks):
    """The mean of the chunks is the mean of the frames."""
    _, n, d = frames.shape
    means = chunk(frames, chunks).reshape(n, chunks, d)
    assert_allclose(means.mean(axis=1), frames.mean(axis=0), atol=1e-12)

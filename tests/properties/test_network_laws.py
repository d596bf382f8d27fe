"""What pooling, `rows`, the layers over time and alignment promise, for any input."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from properties.strategies import generators, rounding, stacks
from scipy.stats import special_ortho_group

from minigcn import make_constraint, nn
from minigcn.models.networks import build_network
from minigcn.models.recipes import make_recipe
from minigcn.skeletons.features import about_vertical, align, rotation_onto, transform

pytestmark = pytest.mark.properties
sizes, dimensions = st.integers(1, 6), st.sampled_from([2, 3])


def relabelled_gap(recipe, rng):
    """How far the logits move when the nodes and every Â are permuted together."""
    X = rng.normal(size=(5, 3, 4, 2) if recipe.network == "deep" else (5, 3, 2))
    network, order = build_network(recipe, 5, 3, 4, None, rng, X), np.roll(np.arange(5), 1)
    before, _ = network.forward(X)
    for name, p in network.params.items():
        if name.endswith("A_hat"):
            p[...] = p[:, order][:, :, order]
    return np.abs(network.forward(X[order])[0] - before).max()


@given(
    generators, st.sampled_from(["pooled", "readable", "deep"]), st.sampled_from(["mean", "max"])
)
def test_a_pooled_network_is_unchanged_when_nodes_and_graph_are_permuted_together(
    rng, name, readout
):
    """Pooling forgets the nodes' order, so their numbering cannot matter."""
    assert relabelled_gap(make_recipe(name, readout=readout, filters=4), rng) < 1e-9


def test_a_flattening_network_is_not(rng):
    assert relabelled_gap(make_recipe(), rng) > 0.1


@given(stacks(min_K=2), st.sampled_from(["rows", "orth+rows", "sym+rows", "stc+rows"]))
def test_rows_is_stc_on_the_transpose(A_hat, name):
    """Each row is a weighted mean, and `rows` composes as `stc` does."""
    A, _ = make_constraint(name, 3.0).forward(A_hat)
    assert (A >= 0).all()
    assert_allclose(A.sum(axis=2), 1, rtol=rounding(A))
    if "stc" not in name:
        twin = make_constraint(name.replace("rows", "stc"), 3.0)
        assert_allclose(A, twin.forward(A_hat.mT)[0].mT, atol=rounding(A))
        assert make_constraint(name).guarantees == twin.guarantees


@given(generators, sizes)
def test_every_frame_equals_a_loop_over_the_frames(rng, T):
    """Folding the frames into the batch changes nothing."""
    conv = nn.PlainConv(nn.Fixed(rng.normal(size=(2, 4, 4))), rng.normal(size=(2, 3, 5)), None)
    X = rng.normal(size=(4, 3, T, 2))
    looped = np.stack([conv.forward(X[:, :, t])[0] for t in range(T)], axis=2)
    assert_allclose(nn.EveryFrame(conv).forward(X)[0], looped, atol=1e-12)


@given(generators, sizes, st.sampled_from([1, 3, 5]), st.integers(1, 3))
def test_time_conv_equals_its_sum_written_as_loops(rng, T, width, stride):
    """For any length, width and stride, even a clip shorter than the filter."""
    W, X = rng.normal(size=(3, width, 4)), rng.normal(size=(2, 3, T, 5))
    padded = np.pad(X, [(0, 0), (0, 0), (width // 2, width // 2), (0, 0)])
    windows = [padded[:, :, t : t + width] for t in range(0, T, stride)]
    expected = np.einsum("tnswb,swc->nctb", windows, W)
    assert_allclose(nn.TimeConv(W, stride).forward(X)[0], expected, atol=1e-12)


@given(generators, sizes)
def test_batch_norm_forgets_each_channels_scale_and_shift(rng, T):
    """So its ∂E/∂X has no part along those two directions."""
    norm, X = nn.BatchNorm(*rng.normal(size=(2, 3)), epsilon=0), rng.normal(size=(4, 3, T, 2))
    Y, cache = norm.forward(X)
    scale, shift = rng.uniform(0.1, 10, size=(2, 3, 1, 1))
    assert_allclose(norm.forward(scale * X + shift)[0], Y, atol=1e-9)
    dX, _ = norm.backward(rng.normal(size=Y.shape), cache)
    assert_allclose([dX.sum(axis=(0, 2, 3)), (dX * X).sum(axis=(0, 2, 3))], 0, atol=1e-9)


@given(generators, sizes)
def test_a_residual_around_a_layer_of_zeros_is_the_identity(rng, T):
    """Forward and backward: that is the path that keeps a deep stack trainable."""
    block, X = nn.Residual(nn.TimeConv(np.zeros((3, 3, 3)))), rng.normal(size=(2, 3, T, 4))
    Y, cache = block.forward(X)
    assert np.array_equal(Y, X) and np.array_equal(block.backward(2 * X, cache)[0], 2 * X)


@given(generators, dimensions)
def test_alignment_forgets_rotation_place_and_units(rng, d):
    """In 2D and in 3D."""
    frames, template = rng.normal(size=(4, 6, d)), rng.normal(size=(6, d))
    moved = 1000 * frames @ special_ortho_group.rvs(d, random_state=rng) + rng.normal(size=d)
    assert_allclose(align(moved, template, "full"), align(frames, template, "full"), atol=1e-8)


@given(generators)
def test_a_vertical_alignment_forgets_the_heading_and_keeps_every_height(rng):
    """So lying stays different from standing."""
    frames, template = rng.normal(size=(4, 6, 3)), rng.normal(size=(6, 3))
    aligned = align(frames, template, "vertical")
    turned = transform(frames, about_vertical(np.array(rng.uniform(0, 7))))
    assert_allclose(align(turned, template, "vertical"), aligned, atol=1e-8)
    assert np.corrcoef(aligned[..., 1].ravel(), frames[..., 1].ravel())[0, 1] == pytest.approx(1)


@given(generators, dimensions, st.sampled_from(["full", "vertical"]))
def test_alignment_never_mirrors(rng, d, rotation):
    """Not even a pose that is the template's mirror image."""
    template = rng.normal(size=(6, d))
    R = rotation_onto(template * [-1, 1, 1][:d], template, rotation)
    assert_allclose(R @ R.T, np.eye(d), atol=1e-12)
    assert np.linalg.det(R) == pytest.approx(1)

import math

import numpy as np

from checks import array, close, compare, random_graph
from minigcn.skeletons.features import chunk
from minigcn.skeletons.layouts import SBU, Layout


def check_degrees(f, rng):
    B = Layout(tuple("abcdef"), ((0, 1), (1, 2), (1, 3), (3, 4))).adjacency()
    got, expected = array(f(B), (6,)), np.array([1, 3, 1, 2, 1, 0])
    assert not close(got, expected + 1), "each is one too large: a joint is not its own neighbour"
    assert not close(got, 2 * expected), "each is doubled: B holds a bone once in each joint's row"
    assert close(got, expected), f"expected {expected}, got {got}. What does row i of B list?"
    B = random_graph(rng, 9)
    compare(f(B.copy()), np.diag(B @ B), "right for one body, but not for another: use B")


def shortest_path(B):
    """The number of bones between every two joints, by Floyd and Warshall's method."""
    distance = np.where(B > 0, 1, np.inf)
    np.fill_diagonal(distance, 0)
    for via in range(len(B)):
        distance = np.minimum(distance, distance[:, [via]] + distance[[via]])
    return distance


def check_within(f, rng):
    distance = shortest_path(SBU.adjacency())
    for r in (3, 2, 1, 0, 5):
        got = array(f(SBU.adjacency(), r), (30, 30))
        assert np.isin(got, (0, 1)).all(), "these are counts of walks: ask only if there is one"
        assert not got[distance > r].any(), f"with r = {r}, you reach joints that are further away"
        one_short = r > 0 and np.array_equal(got, distance < r)
        assert not one_short, f"with r = {r}, you stop one bone short: `range(r)` leaves out r"
        assert got[distance == r].all(), (
            f"with r = {r}, joints {r} bones away are missing. `B ** r` is not a matrix power"
        )
        assert got[(distance > 0) & (distance < r)].all(), "shorter walks count too"
        assert got.diagonal().all(), "every joint is within reach of itself"
    B = random_graph(rng, 9)
    compare(f(B.copy(), 2), shortest_path(B) <= 2, "right for one body, but not for another")


def check_bone_lengths(f, rng):
    pose = np.array([[1.0, 1, 1], [4, 5, 1], [4, 5, 3], [2, 3, 3]])
    frames = np.stack([pose, 2 * pose])
    got = array(f(frames, [(0, 1), (2, 1), (0, 3)]), (2, 3))
    expected = np.array([[5, 2, 3], [10, 4, 6]])
    assert not close(got, expected**2), "these are the squared lengths"
    assert close(got, expected), (
        f"expected {expected.tolist()}, got {got.round(2).tolist()}. A length is the Euclidean "
        "distance between the bone's two joints, over all three coordinates"
    )
    frames, (i, j) = rng.normal(size=(1, 6, 3)), rng.permutation(6)[:2]
    length = math.dist(frames[0, i], frames[0, j])
    compare(f(frames, [(i, j)]), [[length]], "right for one clip, but not for another")


def check_backwards(f, rng):
    frames = rng.normal(size=(11, 5, 3))
    for M in (4, 3):
        X = chunk(frames, M)
        got = array(f(X.copy()), X.shape)
        assert not close(got, X[:, ::-1]), "you also turned x y z into z y x: move whole chunks"
        assert not close(got, X[::-1]), "you reversed the joints, but time runs along the columns"
        assert close(got, chunk(frames[::-1], M)), (
            f"with {M} chunks, the last three columns should become the first three, and so on"
        )

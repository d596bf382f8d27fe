"""Checks for the exercises on molecules."""

from itertools import combinations

import numpy as np

from checks import array, compare, numerical_gradient


def check_union_edges(f, rng):
    sizes = rng.permutation([4, 5, 7]) + rng.integers(9)
    edge_lists = [rng.integers(size - 1, size=(3, 2)) for size in sizes]  # no last node has an edge

    def shifted(first, second, third):
        return np.concatenate(edge_lists) + np.repeat([first, second, third], 3)[:, None]

    used = [edges.max() + 1 for edges in edge_lists]
    mistakes = {
        "each graph's nodes must be renumbered": shifted(0, 0, 0),
        "shift a graph by the sizes before it, without its own": shifted(*np.cumsum(sizes)),
        "shift a graph by all the sizes before it, not only the last": shifted(0, *sizes[:2]),
        "nodes with no edges count too: use `sizes`": shifted(0, *np.cumsum(used[:2])),
    }
    hint = "a graph's first node comes straight after the last node of the graph before it"
    got = f([edges.copy() for edges in edge_lists], sizes.copy())
    compare(got, shifted(0, sizes[0], sizes[0] + sizes[1]), hint, mistakes)


def check_root_pool_backward(f, rng):
    graph_of = np.repeat(range(3), rng.permutation([2, 3, 5]) + rng.integers(3))
    dP, n = rng.normal(size=(3, 4)), len(graph_of)

    def gradient(power):
        def E(H):
            parts = [H[graph_of == g] for g in range(3)]
            return (dP * [part.sum(axis=0) / len(part) ** power for part in parts]).sum()

        return numerical_gradient(E, np.zeros((n, 4)))

    mistakes = {
        "that is the backward pass of a plain sum": gradient(0),
        "that is the backward pass of a mean": gradient(1),
        "divide by the root of each graph's own size, not the batch's": gradient(0) / n**0.5,
    }
    hint = "finite differences disagree. Every node gets a share of its own graph's row of dP"
    compare(f(dP.copy(), graph_of.copy()), gradient(0.5), hint, mistakes)


def check_refine(f, rng):
    # Each star is the colour of a centre, and then those of its neighbours.
    stars = [(0, 1, 3), (0, 3, 1), (0, 2, 2), (0, 1, 1, 3), (1, 1, 3), (1, 0, 3), (0,), (1,)]
    colours, first = np.concatenate(stars), 0
    B = np.zeros((len(colours), len(colours)))
    for star in stars:
        B[first, first + 1 : first + len(star)] = 1
        first += len(star)
    centres = np.cumsum([0, *map(len, stars[:-1])])
    new = np.empty(len(colours))
    for order in np.arange(len(colours)), rng.permutation(len(colours)):
        new[order] = array(f(colours[order], (B + B.T)[order][:, order]), colours.shape)
        plain, turned, same_sum, repeated, other_centre, swapped, *_ = new[centres]
        assert plain == turned, "the order of the neighbours must not matter: sort their colours"
        assert plain != other_centre, "a node's own old colour counts too"
        assert plain != repeated, "a set forgets how many neighbours have each colour"
        assert plain != same_sum, "the neighbours 1, 3 and 2, 2 differ, although their sums do not"
        assert plain != swapped, "keep a node's own colour apart from those of its neighbours"
        counts = np.column_stack([colours, (B + B.T) @ np.eye(4)[colours]])
        alike = (counts[:, None] == counts).all(axis=2)
        assert np.array_equal(new[:, None] == new, alike), (
            "two nodes should share a colour exactly when they have seen the same"
        )


def check_triangles(f, rng):
    upper = np.triu(rng.random((8, 8)) < 0.6, 1)
    B, expected = (upper | upper.T).astype(float), np.zeros(8)
    for i, j, k in combinations(range(8), 3):
        expected[[i, j, k]] += B[i, j] * B[j, k] * B[k, i]
    mistakes = {
        "each triangle is counted twice, once in each direction": 2 * expected,
        "a triangle counts in full at each of its three corners": expected / 3,
        "that is the degree: a walk round a triangle has three steps": B.sum(axis=1),
    }
    got = f(B.copy())
    assert got is None or np.any(got), "all zero: `B ** 3` works entry by entry, so use `@`"
    compare(got, expected, "count the walks of three steps from a node back to itself", mistakes)

MISTAKES = [
    ("messages", "np.unique(both, axis=0)", "both", "more than once"),
    ("messages", "[edges, edges[:, ::-1]]", "[edges]", "each direction"),
    ("messages", "unique(both,", "unique(both[both[:, 0] != both[:, 1]],", "to itself"),
    ("gcn_backward", "bincount(receivers)", "bincount(senders)", "that a node receives"),
    ("gcn_backward", "np.add.at(dX, senders, dM)", "dX[senders] += dM", "np.add.at"),
    ("largest_backward", "won * dY", "dY", "only the largest"),
    ("largest_backward", "-np.inf", "0.0", "start from zeros"),
    ("gatv2_backward", "np.add.at(dH, receivers, dsum)", "pass", "senders' part"),
    ("gatv2_backward", "1, 0.2", "1, 0", "slope of 0.2"),
]

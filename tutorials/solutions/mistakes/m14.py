MISTAKES = [
    ("largest_message", "-np.inf", "0.0", "start from zeros"),
    ("largest_message", "receivers, X[senders]", "senders, X[receivers]", "wrong way"),
    ("edge_gradient", "dY[receivers] * X[senders]", "dY[senders] * X[receivers]", "exchanged"),
    ("few_labels_gradient", "len(known)", "len(p)", "over the known nodes"),
]

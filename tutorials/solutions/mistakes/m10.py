MISTAKES = [
    ("luck", "2 * tail", "tail", "one direction"),
    ("luck", "min(1.0, 2 * tail)", "2 * tail", "never more"),
    ("luck", "m = wins + losses", "m = len(first)", "must not count"),
    ("max_backward", " * dP", "", "chain rule needs dP"),
    ("max_backward", "axis=0", "axis=1, keepdims=True", "winner of its own"),
    ("absorb", "A.mT", "A", "symmetric"),
]

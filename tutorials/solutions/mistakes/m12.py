MISTAKES = [
    ("from_tracker", " * [1, -1]", "", "a view"),
    ("from_tracker", "np.nan", "0", "NaN"),
    ("mirrored", "frames[:, order]", "frames", "becomes the right hand's"),
    ("mirrored", "other_side(label)", "label", "should become"),
    ("portable_stc", "xp.exp", "np.exp", "use xp"),
    ("portable_stc", " - xp.max(A_hat, axis=1, keepdims=True)", "", "overflows"),
]

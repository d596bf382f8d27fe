MISTAKES = [
    ("degrees", "axis=1", "axis=None", "has shape"),
    ("within", "B + np.eye(len(B))", "B", "shorter walks"),
    ("within", ", r) > 0", ", r - 1) > 0", "one bone short"),
    ("within", " > 0", "", "counts of walks"),
    ("bone_lengths", "axis=-1)", "axis=-1) ** 2", "squared"),
    ("backwards", "chunks[:, ::-1]", "X[:, ::-1]", "z y x"),
]

MISTAKES = [
    ("degrees", "axis=1", "axis=None", "has shape"),
    ("within", "B + np.eye(len(B))", "B", "shorter walks"),
    ("within", " > 0", "", "counts of walks"),
    ("bone_lengths", "axis=-1)", "axis=-1) ** 2", "squared"),
    ("backwards", "chunks[:, ::-1]", "X[:, ::-1]", "z y x"),
]

MISTAKES = [
    ("gappy_error_gradient", "np.where(known, Y - T, 0)", "known * (Y - T)", "NaN has reached"),
    ("gappy_error_gradient", "known.sum()", "T.size", "over the known targets"),
    ("gappy_error_gradient", "np.where(known, Y - T, 0)", "(Y - np.nan_to_num(T))", "target of 0"),
    ("kept_epoch", ">= patience", "> patience", "stops before the last"),
    ("kept_epoch", "loss < losses", "loss <= losses", "only equals"),
    ("kept_epoch", "return best", "return epoch", "not the one that stops"),
    ("blended_filters", "inv(M.T)", "inv(M)", "symmetric M"),
    ("blended_filters", "np.linalg.inv(M.T)", "M.T", "inverse"),
    ("nearest_with_unit_columns", "axis=0", "axis=1", "your rows"),
    ("nearest_with_unit_columns", "/ len(A)", "* A / A.sum(axis=0)", "dividing by the sum"),
]

MISTAKES = [
    ("lead", "ranked[-2]", "ranked[0]", "runner-up"),
    ("lead", "ranked[-2]", "ranked[1]", "four scores"),
    ("log_crispmax", "sum(axis=0)", "sum(axis=1, keepdims=True)", "axis 0"),
    ("log_crispmax", "(A_hat - A_hat.max(axis=0))", "A_hat", "largest score"),
    ("log_crispmax", "gamma * ", "", "γ missing"),
    ("gamma_gradient", " - (A * A_hat).sum(axis=0)", "", "denominator"),
    ("gamma_gradient", "G * A * ", "G * ", "finite differences"),
]

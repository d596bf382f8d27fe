MISTAKES = [
    ("union_edges", "np.cumsum(sizes) - sizes", "np.cumsum(sizes)", "without its own"),
    ("union_edges", "np.cumsum(sizes) - sizes", "[0, *sizes[:-1]]", "not only the last"),
    ("root_pool_backward", "np.sqrt(sizes)", "sizes", "of a mean"),
    ("root_pool_backward", "np.sqrt(sizes)", "np.sqrt(len(graph_of))", "own size"),
    ("refine", "sorted(colours[row > 0])", "colours[row > 0]", "order of the neighbours"),
    ("refine", "sorted(colours[row > 0])", "sorted(set(colours[row > 0]))", "a set forgets"),
    ("refine", "(own, *", "(0, *", "own old colour"),
    ("refine", "*sorted(colours[row > 0])", "colours @ row", "their sums"),
    ("refine", "own, *sorted(colours[row > 0])", "*sorted([own, *colours[row > 0]]),", "apart"),
    ("triangles", " / 2", "", "counted twice"),
    ("triangles", "B @ B @ B", "B**3", "entry by entry"),
]

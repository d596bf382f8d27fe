MISTAKES = [
    ("stride_backward", "dx[::stride] = dy", "dx = np.repeat(dy, stride, axis=0)[:T]", "dropped"),
    ("rms_backward", "(dy - y", "(dy - dy.mean() - y", "shift is gone"),
    ("rms_backward", ")) / r", "))", "division by r"),
]

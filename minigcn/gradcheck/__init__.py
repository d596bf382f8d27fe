"""Compare a hand-written backward pass with finite differences, and say what went wrong.

Read `check` first. It copies the layer and its input into a `probe`, and tests that it keeps the
`protocol`. Then it measures derivatives with error bars (`differences`), decides entry by entry
(`comparison`), and names the bug (`diagnosis`) in a `report`.
"""

from minigcn.gradcheck.check import check_gradients
from minigcn.gradcheck.report import Report

__all__ = ["Report", "check_gradients"]

"""Synthetic two-person interactions on SBU's skeleton, so that everything runs offline.

`scripts` says what each person does, `body` turns that into joints, and `studio` casts the people,
places them and films them with a noisy sensor.
"""

from minigcn.skeletons.synthetic.studio import make_interactions

__all__ = ["make_interactions"]

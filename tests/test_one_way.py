"""A clip goes one way through `ActionModel.fit`, and never back to a stage that it has left."""

import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

import minigcn

STAGES = {
    "mend": ("skeletons/gaps", "skeletons/missing", "skeletons/tracking", "skeletons/windows"),
    "check": ("skeletons/checks", "skeletons/profile"),
    "features": ("skeletons/descriptors", "skeletons/features", "skeletons/views", "actions/nov"),
    "fit": ("models/classifier", "training/", "nn/"),
}


@pytest.mark.parametrize("window", [0, 1, 8])
def test_each_stage_of_fit_is_entered_once(clips, window):
    frames = [clip.frames.copy() for clip in clips.clips[:4]]
    frames[0][3, 5] = np.nan
    data = minigcn.from_arrays(frames, list("aabb"), joints=clips.layout.joints)
    model, files = minigcn.ActionModel(window=window, epochs=8), []
    sys.setprofile(lambda frame, event, _: event == "call" and files.append(frame.f_code))
    try:
        model.fit(data)
    finally:
        sys.setprofile(None)
    paths = [Path(name).as_posix() for name, _ in groupby(code.co_filename for code in files)]
    stages = [
        stage
        for path in paths
        for stage, starts in STAGES.items()
        if any(f"minigcn/{start}" in path for start in starts)
    ]
    assert [stage for stage, _ in groupby(stages)] == list(STAGES)

"""Draw links.png: the planted links, as `explain` finds them in a model that was never told them.

python docs/figures/make_links.py
"""

from pathlib import Path

import minigcn
from minigcn import plots
from minigcn.plots.operators import dependence
from minigcn.skeletons.synthetic import make_linked_clips

train, test = make_linked_clips(seed=0), make_linked_clips(seed=1)
model = minigcn.ActionModel(recipe="readable").fit(train)
found = minigcn.explain(model, test)
pose = sum(clip.frames.mean(axis=0) for clip in test.clips) / len(test.clips)
figure = dependence(found.joints, found.links, dict.fromkeys(found.joints, pose), test.layout)
plots.save(figure, Path(__file__).with_name("links.png"))
print(f"accuracy {model.score(test):.1%}")

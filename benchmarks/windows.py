"""The figures of docs/actions.md: labelling long recordings, its speed, and novelty.

python benchmarks/windows.py accuracy [--test] [--seeds 3] [--recipes window,balanced=false ...]
python benchmarks/windows.py clips | novelty | speed

All but `speed` read the sets in --data, or MINIGCN_DATA. Without --test, `accuracy` uses only the
training recordings, and holds out a quarter of them, or of their performers.
"""

import argparse
import os
import time
import timeit
import tracemalloc
import warnings
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import minigcn
from minigcn.cli.options import setting
from minigcn.skeletons.clips import Clip

WINDOWS = {"sfinge3d": 48, "utd_mhad": 64, "nwucla": 32, "florence3d": 20}  # about one action


def where(data, keep):
    return replace(data, clips=tuple(filter(keep, data.clips)))


def held_out(data, every):
    """The recordings of all but every few groups, and those of the others."""
    out = sorted({clip.group or clip.name for clip in data.clips})[every - 1 :: every]
    return [where(data, lambda c, k=k: ((c.group or c.name) in out) == k) for k in (False, True)]


def train_and_test(folder, name):
    if name == "sbu":
        return minigcn.split(minigcn.read_dataset(folder / name), 5)
    if name == "florence3d":
        return held_out(minigcn.read_dataset(folder / f"{name}.csv"), 3)
    paths = (next((folder / name).glob(f"{part}.*")) for part in ("train", "test"))
    return [minigcn.read_dataset(path, row_labels=name == "sfinge3d") for path in paths]


def spliced(data, resting=None):
    """Long recordings of about ten real clips each, by one performer. The joins are synthetic.

    Every clip is moved to where the last one ended, and a few trembling frames glide between the
    two, so that no jump gives a boundary away. With `resting`, the performer idles between actions,
    and those classes count as rest too, since rest in a real recording is seldom still.
    """
    rng, recordings = np.random.default_rng(0), []
    usual = int(np.median([len(clip.frames) for clip in data.clips]))
    for group in sorted({clip.group for clip in data.clips}):
        own = [clip for clip in data.clips if clip.group == group and len(clip.frames) > 4]
        for part in np.array_split(rng.permutation(len(own)), max(1, len(own) // 10)):
            pieces, labels = [], []
            for clip in (own[i] for i in part):
                frames, label = clip.frames, "none" if clip.label in (resting or ()) else clip.label
                if pieces:
                    last = pieces[-1][-1]
                    frames = frames + (last.mean(axis=0) - frames[0].mean(axis=0))
                    gap = rng.integers(usual // 4, usual + 1) if resting else max(2, usual // 8)
                    share = (1 - np.cos(np.linspace(0, np.pi, gap + 2)[1:-1, None, None])) / 2
                    tremble = rng.normal(0, 0.01 * last.std(axis=0).mean(), (gap, *last.shape))
                    pieces.append(last + share * (frames[0] - last) + tremble)
                    half = [labels[-1]] * (gap // 2) + [label] * (gap - gap // 2)
                    labels += ["none"] * gap if resting else half
                pieces.append(frames)
                labels += [label] * len(frames)
            frames, name = np.concatenate(pieces).astype(np.float32), f"{group}/{len(recordings)}"
            recordings.append(Clip(name, frames, group=group, row_labels=tuple(labels)))
    return replace(data, clips=tuple(recordings), official_folds=())


def scores(model, test):
    """Frames right, their mean over classes, and spans found for each true one."""
    found = model.timelines(test)
    truth, said = [x.clip.frame_labels for x in found], [x.labels for x in found]
    spans = [sum(len(list(groupby(one))) for one in labels) for labels in (said, truth)]
    truth, said = np.concatenate(truth), np.concatenate(said)
    recalls = [np.mean(said[truth == label] == label) for label in np.unique(truth)]
    return 100 * np.mean(said == truth), 100 * np.mean(recalls), spans[0] / spans[1]


def report(name, runs):
    (frames, classes, spans), (a, b, _) = np.mean(runs, axis=0), np.std(runs, axis=0)
    print(f"{name}: frames {frames:.1f} ± {a:.1f}%, classes {classes:.1f} ± {b:.1f}%, ", end="")
    print(f"{spans:.2f} spans for each true one", flush=True)


def accuracy(args):
    """Models that learn from a label on every row."""
    for name in args.sets or WINDOWS:
        parts = train_and_test(args.data, name)
        if name == "florence3d":
            parts = held_out(spliced(minigcn.read_dataset(args.data / f"{name}.csv")), 3)
        elif name != "sfinge3d":
            parts = [spliced(part, parts[0].classes[3::4]) for part in parts]
        train, test = parts if args.test else held_out(parts[0], 4)
        for candidate in args.recipes:
            recipe, *changes = candidate.split(",")
            settings = {"recipe": recipe, "window": WINDOWS[name]} | dict(map(setting, changes))
            models = (minigcn.ActionModel(seed=seed, **settings) for seed in range(args.seeds))
            report(f"{name}, {candidate}", [scores(model.fit(train), test) for model in models])


def clips(args):
    """Models that learn from cut clips, and then segment the test clips, spliced together."""
    for name in args.sets or ("florence3d", "utd_mhad"):
        train, test = train_and_test(args.data, name)
        models = (minigcn.ActionModel(seed=seed).fit(train) for seed in range(args.seeds))
        report(name, [scores(model, spliced(test)) for model in models])


def novelty(args):
    """Each class in turn is left out of training. Only its test clips should then be marked."""
    for name in args.sets or ("sbu", "florence3d", "utd_mhad"):
        (train, test), new, known = train_and_test(args.data, name), [], []
        for label in test.classes:
            rest = where(train, lambda clip, label=label: clip.label != label)
            marks = minigcn.ActionModel(epochs=1).fit(rest).novelty(test) > 1
            for clip, marked in zip(test.clips, marks, strict=True):
                (new if clip.label == label else known).append(marked)
        print(f"{name}: {sum(new)} of {len(new)} new clips marked, {np.mean(known):.1%} of known")


def speed(args):
    """A synthetic hand of 21 joints at 30 frames a second, in processor time on one thread."""

    def recording(seconds):
        rng, t = np.random.default_rng(0), np.arange(30 * seconds)
        hand = rng.normal(size=(21, 3)) + np.sin(t / 10)[:, None, None]
        return minigcn.from_arrays([hand + rng.normal(0, 0.05, hand.shape)], [t // 30 % 14])

    def times_real(seconds, work):
        runs = seconds / np.array(timeit.repeat(work, timer=time.process_time, repeat=5, number=1))
        return f"{np.median(runs):.0f} ({min(runs):.0f} to {max(runs):.0f}) times real time"

    def megabytes(model, data):
        tracemalloc.start()
        model.segment(data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return f"{peak / 1e6:.1f} MB"

    def measure(recipe):
        model = minigcn.ActionModel(recipe=recipe, window=48, epochs=1).fit(recording(14))
        minute, live = recording(60), minigcn.Segmenter(model)
        whole = times_real(60, lambda: model.segment(minute))
        fed = times_real(5, lambda: [live.feed(pose) for pose in minute.clips[0].frames[:150]])
        short, long = (megabytes(model, recording(seconds)) for seconds in (20, 100))
        print(f"{recipe}: {whole}; frame by frame, {fed}; {short} for 20 s, {long} for 100 s")

    for recipe in args.recipes:
        measure(recipe)


if __name__ == "__main__":
    measures = {one.__name__: one for one in (accuracy, clips, novelty, speed)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--recipes", nargs="+", default=["window", "default"])
    parser.add_argument("--data", type=Path, default=os.environ.get("MINIGCN_DATA"))
    parser.add_argument("--sets", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--test", action="store_true", help="score on the test recordings")
    args = parser.parse_args()
    if not args.data and args.measure != "speed":
        parser.error("give --data FOLDER, or set MINIGCN_DATA")
    warnings.simplefilter("ignore", minigcn.DataWarning)
    with threadpool_limits(1):
        measures[args.measure](args)

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from own_parts import Squash

from minigcn import InputError, make_constraint, register_constraint, split
from minigcn.experiments import ablation
from minigcn.experiments import sweep as sweeping
from minigcn.experiments.folds import splits
from minigcn.experiments.statistics import paired_difference, summarise
from minigcn.experiments.sweep import Result, Run, train_and_test
from minigcn.models.networks import build_network
from minigcn.models.recipes import make_recipe

QUICK = make_recipe(epochs=2)
RUNS = [Run(QUICK, fold, seed) for fold in (1, 2) for seed in (0, 1)]


def sweep(data, runs, **settings):
    return sweeping.sweep(splits(data, {run.fold for run in runs}), runs, **settings)


def with_first_clip(data, **changes):
    return replace(data, clips=(replace(data.clips[0], **changes), *data.clips[1:]))


def test_any_number_of_jobs_gives_the_same_numbers(clips):
    assert sweep(clips, RUNS, jobs=2) == sweep(clips, RUNS, jobs=1)


def test_a_dask_cluster_gives_the_same_numbers(clips):
    distributed = pytest.importorskip("distributed")
    from joblib import parallel_config

    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **local), parallel_config(backend="dask"):
        remote = sweep(clips, RUNS, jobs=-1)
    assert remote == sweep(clips, RUNS)


def test_an_interrupted_sweep_resumes_and_reuses_only_identical_runs(clips, tmp_path, monkeypatch):
    expected, trained = sweep(clips, RUNS), []

    def counted(sides, run):
        trained.append(run)
        if len(trained) == 3:
            raise KeyboardInterrupt
        return train_and_test(sides, run)

    monkeypatch.setattr(sweeping, "train_and_test", counted)
    with pytest.raises(KeyboardInterrupt):
        sweep(clips, RUNS, folder=tmp_path)
    assert sweep(clips, RUNS, folder=tmp_path) == expected
    assert trained == RUNS[:3] + RUNS[2:]

    next(tmp_path.glob("*.json")).write_text('{"result": ')
    assert sweep(clips, RUNS, folder=tmp_path) == expected
    assert len(trained) == 6

    sweep(clips, [replace(RUNS[0], recipe=replace(QUICK, rate=0.02))], folder=tmp_path)
    sweep(with_first_clip(clips, frames=clips.clips[0].frames * 1.01), RUNS[:1], folder=tmp_path)
    sweep(with_first_clip(clips, label="kicking"), RUNS[:1], folder=tmp_path)
    assert len(trained) == 9


def test_an_edit_anywhere_in_the_package_or_in_a_part_is_not_served_stale(
    clips, tmp_path, monkeypatch
):
    def kept_runs(run):
        sweep(clips, [run], folder=tmp_path / "runs")
        return len(list(tmp_path.glob("runs/*")))

    monkeypatch.setattr("minigcn.experiments.sweep.PACKAGE", tmp_path)
    assert kept_runs(RUNS[0]) == kept_runs(RUNS[0]) == 1
    (tmp_path / "some" / "folder").mkdir(parents=True)
    (tmp_path / "some" / "folder" / "new.py").write_text("x = 1")
    assert kept_runs(RUNS[0]) == 2

    for count, divisor in ((3, 1.0), (3, 1.0), (4, 2.0)):  # the same name, and no file changes
        register_constraint("mine", partial(Squash, divisor))
        assert kept_runs(Run(replace(QUICK, constraint="mine"), 1, 0)) == count


def test_nothing_about_the_test_clips_reaches_training(clips):
    other = with_first_clip(clips, frames=clips.clips[0].frames * 50)  # in fold 1
    (first, _), (second, _) = (train_and_test(split(data, 1), RUNS[0]) for data in (clips, other))
    assert np.array_equal(first.predict_proba(clips), second.predict_proba(clips))


def test_a_class_that_only_the_test_fold_has_counts_as_missed(clips):
    _, result = train_and_test(split(with_first_clip(clips, label="bowing"), 1), RUNS[0])
    assert result.truth[0] == 1 and not result.correct[0]
    assert [p[1] for p in result.probabilities] == [0] * 16


def test_the_summary_of_a_worked_example():
    a, b, unsure = [0.9, 0.1], [0.1, 0.9], [0.6, 0.4]
    results = {
        Run(QUICK, 1, 0): Result([0, 0, 0, 1], [a, a, a, unsure], 7),
        Run(QUICK, 2, 0): Result([1], [b], 7),
        Run(QUICK, 1, 1): Result([0, 0, 0, 1], [a, a, a, b], 7),
        Run(QUICK, 2, 1): Result([1], [unsure], 7),
    }
    summary = summarise(results, ["a", "b"])
    assert summary["per_seed"] == {0: 0.875, 1: 0.5}
    assert summary["per_fold"] == {1: 0.875, 2: 0.5}
    assert summary["per_class"] == {"a": 1, "b": 0.5}
    assert summary["accuracy"] == 0.6875
    assert summary["std"] == pytest.approx(0.375 / 2**0.5)
    assert (summary["class_averaged_accuracy"], summary["ensemble_accuracy"]) == (0.75, 1)


def test_one_clip_gained_by_every_seed_is_within_noise_but_twelve_are_not():
    perfect = np.ones((5, 65))
    one, twelve = (perfect * (np.arange(65) >= missed) for missed in (1, 12))
    assert paired_difference(perfect, one).mean == pytest.approx(1 / 65)
    assert paired_difference(perfect, one).verdict == "within noise"
    assert paired_difference(perfect, twelve).verdict == "better"
    assert paired_difference(twelve, perfect).verdict == "worse"


def test_the_grid_is_the_papers_and_its_figures_are_whole_clips_of_65():
    keys = ablation.grid(ablation.OPERATORS, ablation.SIZES, ablation.CONSTRAINTS)
    assert keys == list(ablation.PUBLISHED) and len(keys) == 45
    clips = 65 * np.array(list(ablation.PUBLISHED.values()))
    np.testing.assert_allclose(clips, clips.round(), atol=0.01)


@pytest.mark.parametrize("constraint", ablation.CONSTRAINTS)
@pytest.mark.parametrize("K", [2, 3, 6])
def test_free_parameters_are_the_rank_of_the_jacobian(rng, constraint, K):
    J = make_constraint(constraint).jacobian(rng.normal(size=(K, 4, 4))).toarray()
    assert ablation.free_parameters("learned", K, constraint, 4) == np.linalg.matrix_rank(J)

    recipe = make_recipe(operator="lpm", constraint=constraint, K=max(K, 3), gamma=1)
    source = build_network(recipe, 4, 1, 2, None, rng, J).layers["conv1"].operators
    A, cache = source.forward(None)
    rows = [source.backward(e.reshape(A.shape), cache)[1]["A_hat"].ravel() for e in np.eye(A.size)]
    assert ablation.free_parameters("lpm", K, constraint, 4) == np.linalg.matrix_rank(rows)


def test_claims_pair_each_cell_with_its_counterpart():
    def cell(operator, K, constraint, right):
        recipe = make_recipe(operator=operator, K=K, constraint=constraint)
        return Run(recipe, 1, 0), Result([0] * 10, [[1, 0]] * right + [[0, 1]] * (10 - right), 1)

    results = dict(
        [
            cell("learned", 4, "orth+stc", 9),
            cell("learned", 4, "none", 7),
            cell("learned", 1, "none", 1),
            cell("hpm", 4, "none", 3),
        ]
    )
    assert {name: round(d.mean, 9) for name, d in ablation.claims(results).items()} == {
        "learned − hpm, over all cells": 0.4,
        "orth+stc − none, learned, over all K": 0.2,
        "orth+stc at K = 4 − the other learned cells": 0.5,
    }


def test_a_run_that_diverges_is_named(clips):
    wild = Run(make_recipe(constraint="sym", rate=1e22, epochs=1), fold=1, seed=7)
    with pytest.raises(InputError, match="run with learned, sym, K = 4, seed 7: training stopped"):
        sweep(clips, [wild])


def test_an_interval_that_ends_at_no_gain_ends_at_exactly_zero():
    ends = []
    for seed in range(20):
        first, second = np.random.default_rng(seed).random((2, 3, 12)) < [[[0.9]], [[0.6]]]
        ends.append(paired_difference(first, second).low)
    assert 0 in ends and not any(0 < abs(end) < 1e-9 for end in ends)

import json
import shutil
import tracemalloc
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from minigcn import ActionModel, InputError, load_model, save_model, saving
from minigcn.files import written
from minigcn.models.recipes import CHOICES

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(scope="module")
def model(clips):
    return ActionModel(epochs=2).fit(clips)


@pytest.fixture
def path(model, tmp_path):
    save_model(model, tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, **arrays):
    with np.load(path) as file:
        arrays = dict(file) | arrays
    np.savez(path, **{name: x for name, x in arrays.items() if x is not None})


@pytest.mark.parametrize(
    "settings",
    [{"operator": name} for name in CHOICES["operator"]]
    + [{"recipe": "paper"}, {"layers": 2, "differential": True, "views": "swap+mirror"}],
    ids=str,
)
def test_a_loaded_model_predicts_exactly_the_same(clips, tmp_path, settings):
    model = ActionModel(epochs=3, seed=5, **settings).fit(clips)
    save_model(model, tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict_proba(clips), model.predict_proba(clips))
    assert (loaded.classes, loaded.layout) == (model.classes, model.layout)
    assert loaded.classifier.history_ == model.classifier.history_


def test_joints_are_matched_by_name(model, clips):
    def with_joints(order):
        layout = replace(
            clips.layout, joints=tuple(clips.layout.joints[i] for i in order), bones=()
        )
        chosen = tuple(replace(clip, frames=clip.frames[:, order]) for clip in clips.clips)
        return replace(clips, layout=layout, clips=chosen)

    backwards = with_joints(list(range(29, -1, -1)))
    np.testing.assert_allclose(
        model.predict_proba(backwards), model.predict_proba(clips), atol=1e-6
    )
    with pytest.raises(InputError, match="a_head"):
        model.predict(with_joints(list(range(1, 30))))


def test_a_model_is_not_overwritten_unasked_nor_by_half_a_file(model, path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(InputError, match="exists"):
        save_model(model, path)

    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(InputError, match="No space left"):
        save_model(model, path, overwrite=True)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"format_version": 5}, "format version 5.*upgrade minigcn"),
        ({"format_version": None}, "not a minigcn model"),
        ({"format_version": np.inf}, "damaged"),
        ({"format_version": 0}, "no format version 0"),
        ({"about": "[]"}, "damaged"),
        ({"about": np.array([{}], dtype=object)}, "allow_pickle=False"),
        ({"params.conv1.W": None}, "conv1.W"),
        ({"params.readout.b": np.zeros(1)}, r"readout.b should be finite and of shape \(8,\)"),
        ({"params.readout.b": np.full(8, np.nan)}, "should be finite"),
        ({"mean": np.zeros((3, 3))}, "do not fit its joints"),
    ],
)
def test_a_wrong_file_is_named_with_its_cause(path, arrays, message):
    rewrite(path, **arrays)
    with pytest.raises(InputError, match=f"model.npz: .*{message}"):
        load_model(path)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("v2_deep", {"deviation": np.inf}, "deviation is not positive and finite"),
        ("v2_deep", {"deviation": 0}, "deviation is not positive and finite"),
        ("v2_deep", {"recipe": {"layers": 1}}, "for which its settings have no place"),
        ("v2_stacked", {"recipe": {"layers": 1}}, "for which its settings have no place"),
        ("v2_stacked", {"recipe": {"chunks": 3}}, "its settings make features of shape"),
        ("v2_stacked", {"gamma": 1e9}, "γ is not one that its training could have reached"),
    ],
)
def test_a_description_that_disagrees_with_the_arrays_is_refused(tmp_path, file, change, message):
    path = shutil.copy(RELEASED / f"{file}.npz", tmp_path)
    with np.load(path) as arrays:
        about = json.loads(str(arrays["about"]))
    recipe = about["recipe"] | change.get("recipe", {})
    rewrite(path, about=json.dumps(about | change | {"recipe": recipe}))
    with pytest.raises(InputError, match=message):
        load_model(path)


def test_a_negative_variance_is_refused(tmp_path):
    path, key = shutil.copy(RELEASED / "v2_deep.npz", tmp_path), "statistics.block1.graph_norm"
    with np.load(path) as arrays:
        statistics = arrays[key]
    statistics[1, 0] = -1
    rewrite(path, **{key: statistics})
    with pytest.raises(InputError, match="negative variance"):
        load_model(path)


def test_a_model_to_share_holds_no_training_clip_and_predicts_the_same(model, path, clips):
    shared = path.with_name("shared.npz")
    save_model(model, shared, examples=False)
    with np.load(path) as whole, np.load(shared) as without:
        assert set(whole) - set(without) == {"familiar", "digests"}
    assert np.array_equal(load_model(shared).predict_proba(clips), model.predict_proba(clips))


def test_a_truncated_or_missing_file_is_named(path):
    whole = path.read_bytes()
    for length in (0, 3, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="model.npz: it is truncated"):
            load_model(path)
    with pytest.raises(InputError, match="absent.npz: No such file"):
        load_model(path.with_name("absent.npz"))


def test_a_file_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(saving, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        load_model(path)


@pytest.mark.parametrize("joints", [3000, 20_000])
def test_a_small_file_that_describes_a_huge_network_allocates_nothing_large(path, joints):
    with np.load(path) as file:
        about = json.loads(str(file["about"])) | {"joints": list(map(str, range(joints)))}
    mean = np.zeros((joints, 21), dtype=np.float32)
    rewrite(
        path, about=json.dumps(about | {"bones": []}), mean=mean, node_mean=mean, adjacency=None
    )
    tracemalloc.start()
    with pytest.raises(InputError, match="over the limit"):
        load_model(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_a_message_does_not_quote_a_long_value_whole(path):
    with np.load(path) as file:
        about = json.loads(str(file["about"]))
    about["settings"]["schedule"] = "x\n" * 10_000
    rewrite(path, about=json.dumps(about))
    with pytest.raises(InputError, match="schedule must be one of") as error:
        load_model(path)
    assert len(str(error.value)) < 600


def test_a_file_in_which_an_old_numpy_stored_allow_pickle_opens(path, model, clips):
    with zipfile.ZipFile(path, "a") as archive, archive.open("allow_pickle.npy", "w") as entry:
        np.save(entry, False)
    assert load_model(path).predict(clips) == model.predict(clips)


def test_the_temporary_file_is_written_beside_its_target(tmp_path):
    with written(tmp_path / "model.npz") as temporary:
        assert temporary.parent == tmp_path
        temporary.touch()
    assert [path.name for path in tmp_path.iterdir()] == ["model.npz"]

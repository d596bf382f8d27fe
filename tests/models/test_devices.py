"""The one code path on other arrays than NumPy's.

array-api-strict's second device refuses stray NumPy arrays and conversions to the host, so it
stands in for a GPU in every run. The same tests run on a real one with `pytest -m gpu`.
"""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import array_api_strict as strict
import numpy as np
import pytest

import minigcn
from minigcn import GCNClassifier, InputError, nn
from minigcn.arrays import batch_last, to_device, to_numpy
from minigcn.experiments.checks import run_checks
from minigcn.models.networks import build_network
from minigcn.models.recipes import CHOICES, make_recipe
from minigcn.training import fit, shuffled
from minigcn.training.loop import gradients
from minigcn.training.trainer import hits

CHAIN = np.eye(5, k=1) + np.eye(5, k=-1)
MODELS = [{"operator": name} for name in CHOICES["operator"]] + [
    {"constraint": "sinkhorn", "differential": True, "layers": 2},
    {"recipe": "paper", "constraint": "sym+orth"},
    {"recipe": "pooled"},
    {"recipe": "deep", "filters": 4},
]


def on_strict(x):
    return strict.asarray(x, device=strict.Device("device1"))


@pytest.fixture
def cuda():
    try:
        to_device(np.zeros(1), "cuda")
    except InputError:
        pytest.skip("nothing can be allocated on a GPU")
    return lambda x: to_device(x, "cuda")


@pytest.fixture(params=["strict", pytest.param("cuda", marks=pytest.mark.gpu)])
def move(request):
    return on_strict if request.param == "strict" else request.getfixturevalue("cuda")


@pytest.mark.parametrize("settings", MODELS, ids=str)
def test_training_matches_numpy(blobs, move, settings):
    X, y = blobs
    here, there = (
        GCNClassifier(adjacency=CHAIN, epochs=3, **settings).fit(x, y, [X + 0.1])
        for x in (X, move(X))
    )
    p = there.predict_proba(move(X))
    assert p.device == move(X).device
    np.testing.assert_allclose(to_numpy(p), here.predict_proba(X), atol=1e-6)
    assert isinstance(there.predict_proba(X), np.ndarray)
    assert there.score(move(X), move(y)) == here.score(X, y)


def one_network(X):
    return build_network(make_recipe(gamma=30), 5, 4, 3, None, np.random.default_rng(0), X)


def test_float32_gradients_match_numpy(blobs, move):
    X, T = blobs[0].astype(np.float32), np.eye(3, dtype=np.float32)[blobs[1]]
    here, there = (
        gradients(one_network(x), batch_last(x), nn.SoftmaxCrossEntropy(batch_last(t)))
        for x, t in [(X, T), (move(X), move(T))]
    )
    for name, g in here.items():
        np.testing.assert_allclose(to_numpy(there[name]), g, atol=1e-4, strict=True)


def test_a_step_reads_nothing_back_from_the_device(blobs, monkeypatch):
    X, T = on_strict(blobs[0]), on_strict(np.eye(3)[blobs[1]])

    def batches(epoch, rng):
        with monkeypatch.context() as during:
            for method in ("__float__", "__int__", "__bool__", "__index__", "__dlpack__"):
                during.setattr(type(X), method, lambda *_, **__: pytest.fail("a transfer"))
            yield from shuffled(X, T, 30)(epoch, rng)

    settings = {"epochs": 2, "sam_radius": 0.1, "weight_decay": 0.1, "metrics": {"hits": hits}}
    first, second = fit(one_network(X), batches, nn.SoftmaxCrossEntropy, **settings)["loss"]
    assert second < first


def test_the_jacobian_backward_says_that_it_needs_the_cpu(blobs, move):
    with pytest.raises(InputError, match="only on the CPU"):
        GCNClassifier(backward="jacobian").fit(move(blobs[0]), blobs[1])


def test_a_model_trained_on_a_device_opens_on_the_cpu(clips, move, tmp_path, monkeypatch):
    monkeypatch.setattr("minigcn.models.gcn.to_device", lambda x, name: move(x))
    model = minigcn.ActionModel(epochs=2).fit(clips)
    assert not isinstance(model.classifier.mean_, np.ndarray)
    minigcn.save_model(model, tmp_path / "model.npz")
    loaded = minigcn.load_model(tmp_path / "model.npz")
    np.testing.assert_allclose(loaded.predict_proba(clips), model.predict_proba(clips), atol=1e-4)


@pytest.mark.gpu
def test_every_backward_pass_checks_out_on_the_gpu(cuda):
    assert [name for name, report in run_checks(to_device=cuda).items() if not report.ok] == []


def test_without_cupy_the_message_says_what_to_install(blobs, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(InputError, match=r'pip install "cupy-cuda12x\[ctk\]"'):
        GCNClassifier(device="cuda").fit(*blobs)


def test_a_gpu_that_copies_but_cannot_compile_is_refused_at_once(monkeypatch):
    class Copied:
        def __init__(self, values):
            pass

        def __mul__(self, other):
            raise OSError("libnvrtc.so.12: cannot open shared object file\nand many more lines")

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=Copied, asarray=Copied))
    with pytest.raises(InputError, match=r"the CUDA toolkit.*\(libnvrtc.so.12: .* file\)$"):
        to_device(np.zeros(1), "cuda")


def test_work_on_another_gpu_is_done_with_that_gpu_current(blobs, monkeypatch):
    """array-api-strict's arrays pose as CuPy's, and refuse a product outside `with device:`."""
    X, entered = on_strict(blobs[0]), []
    array, product = type(X), type(X).__matmul__
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=array))
    for kind, name, method in (
        (strict.Device, "__enter__", lambda self: entered.append(self)),
        (strict.Device, "__exit__", lambda *_: entered.pop() and None),
        (array, "get", lambda x: np.from_dlpack(x, device="cpu")),
        (array, "__matmul__", lambda a, b: product(a, b) if a.device in entered else pytest.fail()),
    ):
        monkeypatch.setattr(kind, name, method, raising=False)
    model = GCNClassifier("lpm", epochs=20, device="cuda").fit(X, blobs[1])
    assert model.score(X, blobs[1]) > 0.9 and model.operators_.shape == (4, 5, 5)
    assert len(minigcn.explain(model, X).joints) == 3 and not entered


def test_cupy_has_every_function_and_keyword_that_the_source_uses():
    """Needs CuPy's wheel but no GPU."""
    cupy = pytest.importorskip("cupy")
    import ast
    import inspect

    import array_api_compat.cupy as xp

    used = set()
    for path in Path(minigcn.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
            if is_call and re.fullmatch(r"xp|namespace\(\w+\)", ast.unparse(node.func.value)):
                used.add((node.func.attr, len(node.args), *(k.arg for k in node.keywords)))
    assert len(used) > 20
    for name, positional, *keywords in used:
        function = getattr(xp, name)
        if isinstance(function, cupy.ufunc):
            assert (positional, keywords) == (function.nin, []), name
        else:
            inspect.signature(function).bind(*[None] * positional, **dict.fromkeys(keywords))
    assert all(hasattr(cupy.ndarray, name) for name in ("T", "mT", "device", "size", "get"))

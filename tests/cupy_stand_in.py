"""A stand-in for CuPy 14 and `cupyx.scipy.sparse`, which computes with NumPy and SciPy.

It shows what the code asks of a GPU, and nothing about speed. As in CuPy:

- an operand from NumPy is refused, and so is an implicit conversion to NumPy;
- a reduction gives an array with no axes, which is still on the device;
- an index array may come from the host, and wraps around where it is out of range;
- whatever has to wait for the device is listed in `TRANSFERS`. That includes making a sparse
  matrix from three arrays, and the first product of a matrix that is not known to be in order.
"""

import operator
import sys
import traceback
from contextlib import contextmanager
from functools import wraps
from types import ModuleType

import numpy as np
from scipy import sparse

from minigcn import arrays

TRANSFERS = []  # what was read back, and by which line of minigcn

# NumPy has these, and CuPy does not.
LACKING = {"block", "einsum_path", "errstate", "geomspace", "insert", "ma", "matrix", "matvec"}
LACKING |= {"nanpercentile", "nanquantile", "spacing", "unstack", "vecdot", "vecmat"}
# The shape of their result depends on the values, or they check the values first.
WAITING = {"argwhere", "bincount", "flatnonzero", "nonzero", "unique", "compress", "histogram"}
WAITING |= {"quantile", "percentile", "item", "tolist"}


def transfer(what):
    inside = [frame for frame in traceback.extract_stack() if "minigcn" in frame.filename]
    inside = [f"{x.name}: {x.line}" for x in inside if x.filename != __file__]
    TRANSFERS.append(f"{what} in {' > '.join(inside[-2:])}")


def operand(x, strict=True):
    """The NumPy array behind x, at any depth of lists and tuples."""
    if isinstance(x, list | tuple):
        return type(x)(operand(item, strict) for item in x)
    if isinstance(x, np.ndarray) and strict:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return x._values if isinstance(x, ndarray) else x


def result(x):
    if isinstance(x, list | tuple):
        return (list if isinstance(x, list) else tuple)(map(result, x))
    return ndarray(x) if isinstance(x, np.ndarray | np.generic) else x


def on_device(function, name=None):
    @wraps(function)
    def call(*args, **keywords):
        if (name or function.__name__) in WAITING:
            transfer(name or function.__name__)
        return result(function(*operand(args), **{k: operand(v) for k, v in keywords.items()}))

    return call


class Device:
    id = 0

    def __init__(self, device=None):
        pass

    def __eq__(self, other):
        return isinstance(other, Device)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass


class ndarray:
    __array_priority__, __hash__, device = 100, None, Device()

    def __init__(self, values):
        self._values = np.asarray(values)
        if self.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {self.dtype}")

    def get(self):
        transfer("get")
        return self._values.copy()

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __array_ufunc__(self, function, method, *args, **keywords):
        function = getattr(CUPY, function.__name__)
        return (function if method == "__call__" else getattr(function, method))(*args, **keywords)

    def __array_function__(self, function, types, args, keywords):
        module = CUPY.linalg if function.__module__ == "numpy.linalg" else CUPY
        return getattr(module, function.__name__)(*args, **keywords)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def _index(self, key):
        parts = list(operand(key if isinstance(key, tuple) else (key,), strict=False))
        for axis, part in enumerate(parts):
            if isinstance(part, np.ndarray) and part.dtype == bool:
                transfer("a boolean mask")
            elif isinstance(part, np.ndarray) and not any(x is None or x is ... for x in parts):
                parts[axis] = part % max(1, self.shape[axis])
        return tuple(parts)

    def __getitem__(self, key):
        return ndarray(self._values[self._index(key)])

    def __setitem__(self, key, value):
        self._values[self._index(key)] = operand(value)

    def take(self, index, axis=None):
        return ndarray(self._values.take(operand(index, strict=False), axis, mode="wrap"))

    def astype(self, dtype, order="K", copy=True):
        return ndarray(self._values.astype(dtype, order, copy=copy))

    def __deepcopy__(self, memo):
        return self.copy()

    def __repr__(self):
        return repr(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)


for _name in "shape", "dtype", "ndim", "size", "nbytes", "flags", "T", "mT", "real":
    setattr(ndarray, _name, property(lambda x, name=_name: result(getattr(x._values, name))))
for _kind in bool, int, float:
    setattr(ndarray, f"__{_kind.__name__}__", lambda x, kind=_kind: kind(x.get()))
for _name in (
    *("all", "any", "argmax", "argmin", "argsort", "clip", "copy", "cumsum", "diagonal", "fill"),
    *("flatten", "item", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "reshape"),
    *("round", "searchsorted", "squeeze", "std", "sum", "swapaxes", "tolist", "transpose", "var"),
    *(
        "__neg__",
        "__abs__",
        "__invert__",
        "__lt__",
        "__le__",
        "__gt__",
        "__ge__",
        "__eq__",
        "__ne__",
    ),
):
    setattr(ndarray, _name, on_device(getattr(np.ndarray, _name)))


def _operator(function, reflected=False, in_place=False):
    def method(x, other):
        if isinstance(other, spmatrix):
            return NotImplemented
        if isinstance(other, list | tuple):
            raise TypeError(f"Unsupported type {type(other)}")
        y = function(*operand((other, x) if reflected else (x, other)))
        return x if in_place else result(y)

    return method


for _name in "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor":
    _plain, _in_place = getattr(operator, f"__{_name}__"), getattr(operator, f"__i{_name}__")
    setattr(ndarray, f"__{_name}__", _operator(_plain))
    setattr(ndarray, f"__r{_name}__", _operator(_plain, reflected=True))
    setattr(ndarray, f"__i{_name}__", _operator(_in_place, in_place=True))


class ufunc:
    def __init__(self, function):
        self.function, self.__name__ = function, function.__name__

    def __call__(self, *args, out=None, dtype=None):
        out = out[0] if isinstance(out, tuple) else out
        return on_device(self.function)(*args, out=out, dtype=dtype)

    def at(self, target, index, values):
        if self.__name__ not in ("add", "subtract", "maximum", "minimum"):
            raise NotImplementedError(f"`{self.__name__}.at` is not supported yet")
        self.function.at(operand(target), target._index(index), operand(values))


def array(values, dtype=None, copy=True, order="K"):
    return ndarray(np.array(operand(values, strict=False), dtype, order=order))


def asarray(values, dtype=None, order=None):
    same = isinstance(values, ndarray) and (dtype is None or values.dtype == dtype)
    return values if same else array(values, dtype)


class spmatrix:
    """Rows or columns, compressed. Only what CuPy's matrices have is here."""

    __array_priority__, ndim = 101, 2

    def __init__(self, given, shape=None, dtype=None, copy=False):
        make = getattr(sparse, f"{self.format}_matrix")
        if isinstance(given, spmatrix):
            given = given._on_host()
        elif not sparse.issparse(given) and not all(isinstance(x, int) for x in given):
            transfer("making a sparse matrix")
            given = operand(given)
        made = make(given, shape=shape, dtype=dtype)
        if made.dtype.kind != "f":
            raise ValueError("Only floating-point matrices are supported")
        self.data, self.indices, self.indptr = map(array, (made.data, made.indices, made.indptr))
        self.shape, self._in_order = made.shape, None

    dtype = property(lambda self: self.data.dtype)
    nnz = property(lambda self: self.data.size)

    @property
    def has_canonical_format(self):
        if self._in_order is None and self.nnz:
            transfer("checking the order of a sparse matrix")
            self._in_order = self._on_host().has_canonical_format
        return self._in_order is not False

    @has_canonical_format.setter
    def has_canonical_format(self, value):
        self._in_order = value

    def _on_host(self):
        assert self.indices.dtype == self.indptr.dtype, "cuSPARSE needs one type of index"
        parts = operand((self.data, self.indices, self.indptr))
        made = getattr(sparse, f"{self.format}_matrix")(parts, shape=self.shape, copy=True)
        made.check_format()
        assert made.has_canonical_format or not self._in_order, "it is not in order, as was said"
        return made

    def sum_duplicates(self):
        if not self.has_canonical_format:
            (made := self._on_host()).sum_duplicates()
            self.__init__(made)
            self._in_order = True

    def get(self):
        transfer("get")
        return self._on_host()

    def toarray(self):
        transfer("toarray, which sums duplicates")
        return ndarray(self._on_host().toarray())

    def tocsr(self):
        return self if self.format == "csr" else csr_matrix(self)

    @property
    def T(self):
        other = object.__new__(csc_matrix if self.format == "csr" else csr_matrix)
        other.__dict__ = self.__dict__ | {"shape": self.shape[::-1]}
        return other

    def _with(self, other, function):
        """A sum or product of two sparse matrices must read back its number of entries."""
        self.sum_duplicates()
        if isinstance(other, spmatrix):
            transfer("an operation on two sparse matrices")
            return csr_matrix(function(self._on_host(), other._on_host()))
        if not isinstance(other, ndarray) or other.ndim > 2:
            raise TypeError(f"Unsupported operand {type(other)}")
        return ndarray(np.asfortranarray(function(self._on_host(), other._values)))

    def __matmul__(self, other):
        return self._with(other, operator.matmul)

    def __add__(self, other):
        return self._with(other, operator.add)


class csr_matrix(spmatrix):
    format = "csr"


class csc_matrix(spmatrix):
    format = "csc"


def _module(name, like=None, **members):
    module = ModuleType(name)
    for key in set(getattr(like, "__all__", ())) - LACKING:
        x = getattr(like, key)
        if isinstance(x, np.ufunc):
            setattr(module, key, ufunc(x))
        elif not isinstance(x, ModuleType) and not key.startswith("_"):
            setattr(
                module, key, on_device(x, key) if callable(x) and not isinstance(x, type) else x
            )
    vars(module).update(members)
    module.__all__ = [key for key in vars(module) if not key.startswith("_")]
    MODULES[name] = module
    return module


MODULES = {}
CUPY = _module(
    "cupy",
    np,
    **{x.__name__: x for x in (ndarray, ufunc, array, asarray)},
    linalg=_module("cupy.linalg", np.linalg),
    fft=_module("cupy.fft", np.fft),
    cuda=_module("cupy.cuda", Device=Device, device=_module("cupy.cuda.device", Device=Device)),
)
_sparse = _module("cupyx.scipy.sparse", csr_matrix=csr_matrix, csc_matrix=csc_matrix)
_module("cupyx", scipy=_module("cupyx.scipy", sparse=_sparse))


@contextmanager
def installed():
    """Inside the block, `import cupy` gives the stand-in."""

    def take_out():
        arrays._working_cupy.cache_clear()
        vars(sys.modules["array_api_compat"]).pop("cupy", None)
        names = [x for x in sys.modules if x.startswith(("cupy", "array_api_compat.cupy"))]
        return {name: sys.modules.pop(name) for name in names if name != __name__}

    before = take_out()
    sys.modules.update(MODULES)
    try:
        yield CUPY
    finally:
        take_out()
        sys.modules.update(before)

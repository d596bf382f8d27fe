"""The two networks of graphs.py in PyTorch Geometric and in plain PyTorch, each in several forms.

Every form gets what minigcn has: batches made beforehand, a normalisation computed once, no bias
before a batch norm, and no gradient for the data. All use PyTorch's fused Adam, and our dropout,
which draws 16 bits an entry and is faster on a CPU than `torch.nn.Dropout`.
"""

import time
import warnings

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric import EdgeIndex
from torch_geometric import nn as pyg

warnings.filterwarnings("ignore", "Sparse ")
torch.set_num_threads(1)


def csr(M, values=None):
    values = torch.from_numpy(M.data) if values is None else values
    indices = torch.from_numpy(M.indptr), torch.from_numpy(M.indices)
    return torch.sparse_csr_tensor(*indices, values, M.shape, check_invariants=False)


def edge_index(graph):
    return torch.from_numpy(np.stack([graph.senders, graph.receivers])).long()


def cached(M):
    """PyG's own sparse matrix, which keeps its transpose. `matmul` is given the values."""
    index = torch.from_numpy(np.stack([M.tocoo().row, M.indices])).long()
    return EdgeIndex(index, sparse_size=M.shape, sort_order="row").fill_cache_()


class Product(torch.autograd.Function):
    """A X, with a backward pass by hand. Autograd's own sorts A into its transpose every time."""

    @staticmethod
    def forward(ctx, A, A_T, X):
        ctx.A_T = A_T
        return A @ X

    @staticmethod
    def backward(ctx, dY):
        return None, None, ctx.A_T @ dY


class Peer:
    """`logits(x, p)` with minigcn's parameters, `p` being the chance of dropout."""

    def __init__(self, params, logits, batches, p, rate, decay):
        self.params, self.logits, self.batches, self.p = params, logits, batches, p
        groups = [
            {"params": [w for w in params.values() if w.ndim == 2], "weight_decay": decay},
            {"params": [w for w in params.values() if w.ndim == 1]},
        ]
        self.adam = torch.optim.Adam(groups, rate, fused=True)

    def backward(self, batch, p):
        self.adam.zero_grad()
        E = F.cross_entropy(self.logits(batch[0], p), batch[1])
        E.backward()
        return E

    def gradients(self):
        """The loss and the gradients of the first batch, with no dropout."""
        E = self.backward(self.batches[0], 0.0).item()
        return E, {name: w.grad.numpy() for name, w in self.params.items()}

    def train(self, epochs):
        """The seconds that the epochs take."""
        start = time.process_time()
        for _ in range(epochs):
            for batch in self.batches:
                self.backward(batch, self.p)
                self.adam.step()
        return time.process_time() - start


def dropout(x, p):
    if not p:
        return x
    bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    uniform = bits.view(torch.int16)[: x.numel()].view(x.shape).float()
    return x * uniform.ge_((p - 0.5) * 2**16).div_(1 - p)


def copied(network):
    return {name: torch.nn.Parameter(torch.tensor(w)) for name, w in network.params.items()}


def gcn_peers(network, graph, S, rows, y, **settings):
    """Kipf and Welling's two layers. S is the normalised matrix, and only `rows` have a loss."""
    X, A, edges = graph.X, csr(S), edge_index(graph)
    values, dense = torch.from_numpy(X.data), torch.from_numpy(X.toarray())
    columns, starts = torch.from_numpy(X.indices), torch.from_numpy(X.indptr[:-1])
    places = X.copy()
    places.data = np.arange(X.nnz, dtype=np.int32)
    X_T = places.T.tocsr()  # it holds, for each non-zero of Xᵀ, its place in X
    order, rows = torch.from_numpy(X_T.data), torch.from_numpy(rows)
    batches = [(None, torch.from_numpy(y))]

    def by_hand(W, p):
        kept = dropout(values, p)
        return Product.apply(csr(X, kept), csr(X_T, kept.index_select(0, order)), W)

    def bags(W, p):
        return F.embedding_bag(
            columns, W, starts, mode="sum", per_sample_weights=dropout(values, p)
        )

    def plain(first, spread):
        w = copied(network)

        def logits(_, p):
            H = dropout(F.relu(spread(first(w["conv1.W"], p)) + w["conv1.b"]), p)
            return (spread(H @ w["conv2.W"]) + w["conv2.b"])[rows]

        return Peer(w, logits, batches, **settings)

    def geometric(features, structure, **options):
        w, convs = copied(network), []
        for name in "conv1", "conv2":
            convs.append(conv := pyg.GCNConv(*w[f"{name}.W"].shape, **options))
            conv.lin, conv.bias = Times(w[f"{name}.W"]), w[f"{name}.b"]

        def logits(_, p):
            return convs[1](dropout(F.relu(convs[0](features(p), structure)), p), structure)[rows]

        return Peer(w, logits, batches, **settings)

    def sparse(p):
        return csr(X, dropout(values, p))

    X_index, S_index, S_values = cached(X), cached(S), torch.from_numpy(S.data)
    return {
        "PyG, cached EdgeIndex": plain(
            lambda W, p: X_index.matmul(W, dropout(values, p)),
            lambda H: S_index.matmul(H, S_values),
        ),
        "PyG, EdgeIndex and embedding bags": plain(bags, lambda H: S_index.matmul(H, S_values)),
        "PyG, dense features": geometric(lambda p: dropout(dense, p), edges, cached=True),
        "PyG, sparse features and matrix": geometric(sparse, A, normalize=False),
        "PyTorch, sparse": plain(lambda W, p: sparse(p) @ W, lambda H: A @ H),
        "PyTorch, embedding bags": plain(bags, lambda H: Product.apply(A, A, H)),
        "PyTorch, sparse backward by hand": plain(by_hand, lambda H: Product.apply(A, A, H)),
    }


class Times(torch.nn.Module):
    """X W, with W in our layout, which a sparse X multiplies without a copy."""

    def __init__(self, W):
        super().__init__()
        self.W = W

    def forward(self, X):
        return X @ self.W


def gin_peers(network, batches, layers, **settings):
    """GIN with batch norm, on `batches` of (graph, labels)."""

    def prepared(graph):
        return {
            "X": torch.from_numpy(graph.X),
            "edges": edge_index(graph),
            "A": csr(graph.matrix()),
            "A + I": csr(graph.with_loops().matrix()),
            "index": cached(graph.with_loops().matrix()),
            "graph_of": torch.from_numpy(graph.graph_of).long(),
            "graphs": graph.graphs,
        }

    batches = [(prepared(graph), torch.from_numpy(y)) for graph, y in batches]

    def peer(convolve, pool):
        w = copied(network)

        def mlp(H, i):
            H = H @ w[f"conv{i}.mlp.first.W"]
            gain, b = w[f"conv{i}.mlp.norm.gain"], w[f"conv{i}.mlp.norm.b"]
            H = F.batch_norm(H, None, None, gain, b, training=True).relu_()
            return torch.addmm(w[f"conv{i}.mlp.second.b"], H, w[f"conv{i}.mlp.second.W"])

        def logits(x, p):
            H = x["X"]
            for i in range(layers):
                H = mlp(convolve(H, x), i).relu_()
            return torch.addmm(w["readout.b"], pool(H, x), w["readout.W"])

        return Peer(w, logits, batches, **settings)

    conv = pyg.GINConv(torch.nn.Identity())

    def add_pool(H, x):
        return pyg.global_add_pool(H, x["graph_of"], x["graphs"])

    def index_pool(H, x):
        return H.new_zeros(x["graphs"], H.shape[1]).index_add_(0, x["graph_of"], H)

    def scatter(H, x):
        return H.index_add(0, x["edges"][1], H.index_select(0, x["edges"][0]))

    return {
        "PyG, cached EdgeIndex": peer(lambda H, x: x["index"].matmul(H), add_pool),
        "PyG, edges": peer(lambda H, x: conv(H, x["edges"]), add_pool),
        "PyG, sparse matrix": peer(lambda H, x: conv(H, x["A"]), add_pool),
        "PyTorch, index_add": peer(scatter, index_pool),
        "PyTorch, sparse": peer(lambda H, x: x["A + I"] @ H, add_pool),
        "PyTorch, sparse backward by hand": peer(
            lambda H, x: Product.apply(x["A + I"], x["A + I"], H), add_pool
        ),
    }

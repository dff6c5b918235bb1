"""T5 and mT5, run on transformers' own layers (and so on peft's) without padding or copies of the cache.

An input's hypotheses form a tree. Each node's key and value are stored once, in a pool for that input,
and a node attends to the pool through a mask that shows only its ancestors. Swapping beams therefore
moves nothing, all of an input's nodes share its cross-attention, and a draft is just a longer branch.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from toolkit.generation.next_tokens import Prefix
from toolkit.models.batching import to_device

MODEL_TYPES = ("t5", "mt5")


class _Grid:
    """Linear layers see a flat list of tokens. Attention sees them by input, head and column."""

    def __init__(self, rows: Tensor, columns: Tensor, height: int, width: int, heads: int) -> None:
        self.shape = (height, heads, width, -1)
        self.cells = _cells(rows, columns, width, heads)
        # Empty cells repeat the first token. They are masked as keys, and dropped as queries.
        self.sources = rows.new_zeros(height * heads * width)
        self.sources[self.cells] = torch.arange(len(self.cells), device=rows.device)

    def pad(self, flat: Tensor) -> Tensor:
        return flat.reshape(len(self.cells), -1).index_select(0, self.sources).view(self.shape)

    def attend(self, layer: Any, states: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        queries = self.pad(layer.q(states))
        if queries.is_cpu:  # where the fused kernel is the slower one, for so few queries
            mixed = (queries @ keys.mT).add_(bias).softmax(-1) @ values
        else:
            mixed = F.scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)
        return layer.o(mixed.flatten(0, 2).index_select(0, self.cells).view(len(states), -1))


def _cells(rows: Tensor, columns: Tensor, width: int, heads: int) -> Tensor:
    """The place of each head of each token, in a tensor of inputs by heads by columns."""
    lines = rows[:, None] * heads + torch.arange(heads, device=rows.device)
    return (lines * width + columns[:, None]).flatten()


class T5Decoder:
    def __init__(self, model: Any, inputs: Sequence[Sequence[int]], start: int) -> None:
        self.model, self.device, self.heads = model, model.device, model.config.num_heads
        self.contexts: Sequence[Sequence[int]] = [[start]] * len(inputs)
        self.spare_rows = 32 if self.device.type == "cpu" else 1024
        self.blocks = [tuple(block.layer) for block in model.decoder.block]
        self.masked = torch.finfo(model.dtype).min

        # On a CPU, a few inputs at a time stay in its caches, and their lengths differ less.
        size = 16 if self.device.type == "cpu" else len(inputs)
        memory = torch.cat([self._encode(inputs[at : at + size]) for at in range(0, len(inputs), size)])
        grid, self.padding = self._lay_out(inputs)
        crossing = [cross.EncDecAttention for _, cross, _ in self.blocks]
        self.memories = [(grid.pad(layer.k(memory)), grid.pad(layer.v(memory))) for layer in crossing]

        self.row_of = {source: source for source in range(len(inputs))}
        self.used = [0] * len(inputs)  # the slots taken in each row of the pools
        self.paths: dict[Prefix, tuple[int, ...]] = {}  # the slots of a node and its ancestors, nearest first
        shape = (len(inputs), self.heads, 0, model.config.d_kv)
        self.pools = [(memory.new_zeros(shape), memory.new_zeros(shape)) for _ in self.blocks]
        self.by_distance = memory.new_zeros(self.heads, 0)

    def _lay_out(self, inputs: Sequence[Sequence[int]]) -> tuple[_Grid, Tensor]:
        """The inputs' grid, and the bias that hides its padding."""
        width = _aligned(max(map(len, inputs)), self.device)
        present = np.arange(width) < np.array([len(ids) for ids in inputs])[:, None]
        rows, columns = self._tensor(np.nonzero(present))
        grid = _Grid(rows, columns, len(inputs), width, self.heads)
        return grid, (~self._tensor(present)[:, None, None]).to(self.model.dtype) * self.masked

    def _encode(self, inputs: Sequence[Sequence[int]]) -> Tensor:
        encoder, (grid, padding) = self.model.encoder, self._lay_out(inputs)
        width = padding.shape[-1]
        bias = encoder.block[0].layer[0].SelfAttention.compute_bias(width, width).contiguous() + padding
        states = encoder.embed_tokens(self._tensor([token for ids in inputs for token in ids]))
        for own, feed in (block.layer for block in encoder.block):
            layer, normed = own.SelfAttention, _norm(own.layer_norm, states)
            states += grid.attend(layer, normed, grid.pad(layer.k(normed)), grid.pad(layer.v(normed)), bias)
            states += self._feed_forward(feed, states)
        return _norm(encoder.final_layer_norm, states)

    def step(self, prefixes: Sequence[Prefix]) -> Tensor:
        self._make_room(prefixes)
        capacity, paths = self.pools[0][0].shape[2], self.paths
        before, nodes = list(self.used), []
        for prefix in prefixes:
            row = self.row_of[prefix[0]]
            slot = self.used[row]
            self.used[row] += 1
            paths[prefix] = (slot, *paths[prefix[:-1]]) if len(prefix) > 1 else (slot,)
            token = prefix[-1] if len(prefix) > 1 else self.contexts[0][0]
            nodes.append((token, row, slot, slot - before[row], *paths[prefix]))
        self.paths = {prefix: paths[prefix] for prefix in prefixes}

        # One transfer holds all that the step needs. Short paths are filled with a slot past the end.
        span, width = _aligned(max(self.used), self.device), 1 + max(node[3] for node in nodes)
        longest = max(map(len, nodes))
        table = self._tensor([node + (span,) * (longest - len(node)) for node in nodes])
        tokens, rows, slots, columns = table[:, :4].T
        grid = _Grid(rows, columns, len(self.used), width, self.heads)
        bias, cells = self._tree_bias(grid, table[:, 4:], span), _cells(rows, slots, capacity, self.heads)

        decoder = self.model.decoder
        states = decoder.embed_tokens(tokens)
        for (own, cross, feed), pool, memory in zip(self.blocks, self.pools, self.memories, strict=True):
            layer, normed = own.SelfAttention, _norm(own.layer_norm, states)
            for store, project in zip(pool, (layer.k, layer.v), strict=True):
                store.flatten(0, 2).index_copy_(0, cells, project(normed).view(len(cells), -1))
            keys, values = (store[:, :, :span] for store in pool)
            states += grid.attend(layer, normed, keys, values, bias)
            states += grid.attend(
                cross.EncDecAttention, _norm(cross.layer_norm, states), *memory, self.padding
            )
            states += self._feed_forward(feed, states)
        states = _norm(decoder.final_layer_norm, states)
        scaled = getattr(self.model.config, "scale_decoder_outputs", False)
        return states * states.shape[1] ** -0.5 if scaled else states

    def logits(self, states: Tensor) -> Tensor:
        return self.model.lm_head(states)

    def _tree_bias(self, grid: _Grid, paths: Tensor, span: int) -> Tensor:
        """The position bias of each node towards its ancestors, with every other slot masked."""
        nodes, depth = paths.shape
        if depth > self.by_distance.shape[1]:
            layer, reach = self.blocks[0][0].SelfAttention, max(64, 2 * depth)
            self.by_distance = layer.compute_bias(1, reach, past_seen_tokens=reach - 1)[0, :, 0].flip(1)
        bias = self.by_distance.new_full((nodes, self.heads, span + 1), self.masked)
        bias.scatter_(
            2, paths[:, None].expand(-1, self.heads, -1), self.by_distance[:, :depth].expand(nodes, -1, -1)
        )
        return grid.pad(bias[:, :, :span])

    def _make_room(self, prefixes: Sequence[Prefix]) -> None:
        """When a pool is full or many inputs are finished, keep only the nodes that are still ancestors."""
        wanted, capacity = Counter(prefix[0] for prefix in prefixes), self.pools[0][0].shape[2]
        fits = all(self.used[self.row_of[source]] + count <= capacity for source, count in wanted.items())
        if fits and 3 * len(wanted) > 2 * len(self.used):
            return
        parents = {prefix[:-1] for prefix in prefixes} & self.paths.keys()
        moves: dict[int, dict[int, int]] = {source: {} for source in wanted}
        for parent in sorted(parents):
            moved = moves[parent[0]]
            self.paths[parent] = tuple(moved.setdefault(slot, len(moved)) for slot in self.paths[parent])
        self.used = [len(moved) for moved in moves.values()]
        rows = [self.row_of[source] for source in wanted]
        grown = _aligned(max(self.used) + max(16, 6 * max(wanted.values())), self.device)
        table = [
            (rows[row], old, row, new)
            for row, moved in enumerate(moves.values())
            for old, new in moved.items()
        ]
        old_rows, old_slots, new_rows, new_slots = self._tensor(np.array(table, np.int64).reshape(-1, 4)).T
        sources = _cells(old_rows, old_slots, capacity, self.heads)
        targets = _cells(new_rows, new_slots, grown, self.heads)

        def rebuilt(store: Tensor) -> Tensor:
            fresh = store.new_zeros(len(rows), self.heads, grown, store.shape[3])
            fresh.flatten(0, 2).index_copy_(0, targets, store.flatten(0, 2).index_select(0, sources))
            return fresh

        kept = self._tensor(rows) if rows != list(range(len(self.row_of))) else slice(None)
        self.padding = self.padding[kept]
        # Layer by layer, so that the old and the new are never both in memory whole.
        for index, (keys, values) in enumerate(self.pools):
            self.pools[index] = (rebuilt(keys), rebuilt(values))
            self.memories[index] = (self.memories[index][0][kept], self.memories[index][1][kept])
        self.row_of = {source: row for row, source in enumerate(wanted)}

    def _feed_forward(self, feed: Any, states: Tensor) -> Tensor:
        dense, normed, config = feed.DenseReluDense, _norm(feed.layer_norm, states), self.model.config
        inner = dense.wi_0(normed) if config.is_gated_act else dense.wi(normed)
        inner = _gelu(inner) if config.dense_act_fn == "gelu_new" else dense.act(inner)
        return dense.wo(inner.mul_(dense.wi_1(normed)) if config.is_gated_act else inner)

    def _tensor(self, values: Any) -> Tensor:
        return to_device(values, self.device)


def _norm(layer: Any, states: Tensor) -> Tensor:
    if states.is_cpu and states.dtype == torch.float32:  # where rms_norm is not fused, and copies more
        squares = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square_()
        return (states * squares.div_(states.shape[1]).add_(layer.variance_epsilon).rsqrt_()).mul_(
            layer.weight
        )
    return F.rms_norm(states, states.shape[-1:], layer.weight, layer.variance_epsilon)


def _gelu(states: Tensor) -> Tensor:
    if not states.is_cpu or states.dtype != torch.float32:
        return F.gelu(states, approximate="tanh")
    # The same function, as 1 + tanh(x) = 2 sigmoid(2x). PyTorch's tanh is slow on a CPU.
    scale = (8 / math.pi) ** 0.5
    gate = torch.addcmul(states.new_tensor(scale), states, states, value=0.044715 * scale)
    return gate.mul_(states).sigmoid_().mul_(states)


def _aligned(size: int, device: torch.device) -> int:
    """CUDA's fused attention copies a bias whose rows are not a multiple of 8."""
    return size if device.type == "cpu" else math.ceil(size / 8) * 8

"""The network that checks/personal/network.py and classifier.py run, in the form that can be trained."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from examples import Example
from torch import nn
from torch.nn import functional

from dbt_weir.checks.personal.features import WORD_PLACES, Features, parts_of

WIDTH, WORD_WIDTH = 64, 32
FEATURE_DROPOUT, UNIT_DROPOUT, RATE, DECAY, TABLES_IN_A_BATCH = 0.4, 0.1, 0.01, 0.25, 128


class Batch(NamedTuple):
    # Each distinct tuple of features, as its rows' indexes and as its words' indexes and places.
    bags: list[tuple[np.ndarray, np.ndarray]]
    # For each column: its four bags, its table, its label and its weight.
    bags_of: torch.Tensor
    tables: torch.Tensor
    labels: torch.Tensor
    weights: torch.Tensor


class Network(nn.Module):
    def __init__(self, features: Sequence[str], words: Sequence[str], vectors: torch.Tensor) -> None:
        super().__init__()
        self.features = {feature: index for index, feature in enumerate(features)}
        self.words = {word: index for index, word in enumerate(words)}
        self.vectors = vectors
        self._bags: dict[Features, tuple[np.ndarray, np.ndarray]] = {}
        self.rows = nn.Parameter(torch.randn(len(features), WIDTH) / 100)
        self.narrow = nn.Linear(vectors.shape[1], WORD_WIDTH, bias=False)
        self.places = nn.Linear(len(WORD_PLACES) * WORD_WIDTH, WIDTH, bias=False)
        layers = "name", "description", "table", "columns"
        self.layers = nn.ModuleDict({layer: nn.Linear(WIDTH, WIDTH, bias=False) for layer in layers})
        self.outputs = nn.ModuleDict({output: nn.Linear(WIDTH, 1) for output in ("all", "name")})

    def word_vectors(self, indexes: torch.Tensor | slice = slice(None)) -> torch.Tensor:
        return self.narrow(self.vectors[indexes]) * 4

    def batch(self, tables: Sequence[list[Example]]) -> Batch:
        examples, bags = [example for table in tables for example in table], {}
        bags_of = [[bags.setdefault(each, len(bags)) for each in example.features] for example in examples]
        return Batch(
            [self._bags.get(each) or self._bags.setdefault(each, self._bag(each)) for each in bags],
            torch.tensor(bags_of),
            torch.repeat_interleave(torch.tensor([len(table) for table in tables])),
            torch.tensor([float(example.row.label) for example in examples]),
            torch.tensor([example.weight for example in examples]),
        )

    def _bag(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        pairs = (feature.partition(":")[::2] for feature in features)
        words = [
            (self.words[x], WORD_PLACES.index(p)) for p, w in pairs if p in WORD_PLACES for x in parts_of(w, self.words)
        ]
        rows = [self.features[feature] for feature in features if feature in self.features]
        return np.array(rows, dtype=int), np.array(words, dtype=int).reshape(-1, 2)

    def _sums(self, batch: Batch) -> torch.Tensor:
        (rows, row_counts), (words, word_counts) = (
            (torch.from_numpy(np.concatenate(each)), torch.tensor(list(map(len, each))))
            for each in zip(*batch.bags, strict=True)
        )
        kept = functional.dropout(torch.ones(len(rows)), FEATURE_DROPOUT, self.training)
        starts = row_counts.cumsum(0) - row_counts
        sums = functional.embedding_bag(rows, self.rows, starts, mode="sum", per_sample_weights=kept)
        slots = torch.repeat_interleave(word_counts) * len(WORD_PLACES) + words[:, 1]
        vectors = functional.dropout(self.word_vectors(words[:, 0]), UNIT_DROPOUT, self.training)
        placed = torch.zeros(len(sums) * len(WORD_PLACES), WORD_WIDTH).index_add(0, slots, vectors)
        return sums + self.places(placed.view(len(sums), -1))

    def forward(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        def through(layer: str, units: torch.Tensor) -> torch.Tensor:
            return self.layers[layer](functional.dropout(units.relu(), UNIT_DROPOUT, self.training))

        name, description, table, context = self._sums(batch)[batch.bags_of.T]
        to = batch.tables[:, None].expand(-1, WIDTH)
        strongest = torch.zeros(int(batch.tables[-1]) + 1, WIDTH).scatter_reduce(0, to, name, "amax")
        table = table + through("columns", strongest)[batch.tables]
        joined = through("name", name) + through("description", description) + through("table", table) + context
        return self.outputs["all"](joined.relu())[:, 0], self.outputs["name"](name.relu())[:, 0]


def train(network: Network, tables: Sequence[list[Example]], epochs: int) -> None:
    decayed = [network.rows, network.narrow.weight, network.places.weight]
    others = [each for each in network.parameters() if all(each is not one for one in decayed)]
    groups = [{"params": decayed, "weight_decay": DECAY}, {"params": others, "weight_decay": DECAY / 10}]
    optimizer, starts = torch.optim.AdamW(groups, fused=True), range(0, len(tables), TABLES_IN_A_BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, [RATE, RATE / 2], epochs * len(starts), pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
    )
    network.train()
    for _ in range(epochs):
        shuffled = [tables[index] for index in torch.randperm(len(tables))]
        for start in starts:
            batch = network.batch(shuffled[start : start + TABLES_IN_A_BATCH])
            loss, by_name = (
                functional.binary_cross_entropy_with_logits(scores, batch.labels, batch.weights)
                for scores in network(batch)
            )
            optimizer.zero_grad()
            (loss + by_name / 5).backward()
            optimizer.step()
            schedule.step()
    network.eval()

"""Trains the classifier of pii/suspected, and writes it to checks/personal/weights.bin.

    pip install . torch transformers
    python scripts/classifier labels.csv

The file has the headings schema, table, column, description, label and origin, and every column of each table.
labels.md has the rule for a label. The origin is `invented` for a made-up table, `tuned` for one that the rules were
written against, and otherwise empty. Measure the result on other schemas, with benchmarks/personal_columns.py.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch
from examples import Example, examples_of, read_tables
from meanings import vectors_of, words_by_kind
from network import WORD_WIDTH, Network, train

from dbt_weir.checks.personal.features import WORD_PLACES
from dbt_weir.checks.personal.network import FILE, MATRIX_STEPS, STEPS, Weights

# A feature gets a row of its own, and a word a vector, if at least this many schemas have it.
_SCHEMAS_FOR_A_ROW, _SCHEMAS_FOR_A_WORD = 6, 2


def schemas_with(tables: Sequence[list[Example]]) -> Counter[str]:
    bags = {(example.row.schema, bag) for table in tables for example in table for bag in example.features}
    return Counter(feature for _, feature in {(schema, feature) for schema, bag in bags for feature in bag})


def untrained(tables: Sequence[list[Example]]) -> Network:
    counts, seen = schemas_with(tables), Counter[str]()
    for feature, count in counts.items():
        place, _, word = feature.partition(":")
        seen[word] += count * (place in ("word", "table", "opening", "text"))
    common = {word for word, count in seen.items() if count >= _SCHEMAS_FOR_A_WORD}
    words = sorted(common.union(*words_by_kind().values()), key=lambda word: (len(word), word))
    features = sorted(feature for feature, count in counts.items() if count >= _SCHEMAS_FOR_A_ROW)
    return Network(features, words, vectors_of(words))


@torch.no_grad()
def weights_of(network: Network) -> Weights:
    def as_bytes(rows: torch.Tensor) -> bytes:
        return (rows * STEPS).round().clamp(-127, 127).to(torch.int8).numpy().tobytes()

    def as_steps(matrix: torch.Tensor) -> list:
        return (matrix * MATRIX_STEPS).round().int().tolist()

    vectors = network.word_vectors()
    # The words' vectors are scaled to fill a byte, and the matrices that read them undo it.
    scale = 127 / STEPS / vectors.abs().max()
    places = (network.places.weight.T / scale).split(WORD_WIDTH)
    return Weights(
        list(network.features),
        as_bytes(network.rows),
        list(network.words),
        as_bytes(vectors * scale),
        dict(zip(WORD_PLACES, map(as_steps, places), strict=True)),
        {name: as_steps(layer.weight.T) for name, layer in network.layers.items()},
        {name: (as_steps(output.weight[0]), output.bias.item()) for name, output in network.outputs.items()},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--epochs", type=int, default=12)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    tables = list(examples_of(read_tables(arguments.labels)))
    network = untrained(tables)
    train(network, tables, arguments.epochs)
    FILE.write_bytes(msgspec.msgpack.encode(weights_of(network)))
    print(f"Wrote {len(network.features):,} features and {len(network.words):,} words to {FILE}")


if __name__ == "__main__":
    main()

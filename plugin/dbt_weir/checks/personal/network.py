"""Runs the small neural network in weights.bin, which scripts/classifier trains.

An audit should not need NumPy, so a vector is one Python integer with a field of 32 bits for each unit. Adding two
such integers adds the vectors, many times faster than a loop would, and gives the same result on every machine.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from operator import mul
from pathlib import Path
from struct import Struct

import msgspec

from dbt_weir.checks.personal.features import Features, parts_of

FILE = Path(__file__).with_name("weights.bin")
# A value of 1.0 is stored as this many steps: in a feature's row, a word's vector or a unit, and in a matrix.
STEPS, MATRIX_STEPS = 256, 1024
_FIELD, _IN_A_SCORE = 32, STEPS * MATRIX_STEPS * MATRIX_STEPS
Vector = int
Units = Sequence[int]


class Weights(msgspec.Struct, frozen=True):
    # A row of signed bytes for each feature, and a shorter one for each word, one after the other.
    features: list[str]
    rows: bytes
    words: list[str]
    word_vectors: bytes
    # Each has one row for each input. There is one for each of WORD_PLACES, and one for each layer.
    places: dict[str, list[list[int]]]
    layers: dict[str, list[list[int]]]
    # The weights and the bias that give a score: from everything, and from the name alone.
    outputs: dict[str, tuple[list[int], float]]


class Network:
    def __init__(self, weights: Weights) -> None:
        self._weights, self._width = weights, len(weights.rows) // len(weights.features)
        self._features = {feature: index for index, feature in enumerate(weights.features)}
        self._words = {word: index for index, word in enumerate(weights.words)}
        self._fields = Struct(f"<{self._width}i")
        self._signs = sum(1 << (_FIELD * unit + _FIELD - 1) for unit in range(self._width))
        self._places = {name: list(map(self._packed, rows)) for name, rows in weights.places.items()}
        self._layers = {name: list(map(self._packed, rows)) for name, rows in weights.layers.items()}
        self._vector = cache(self._vector_of)

    def total(self, features: Features) -> Vector:
        return sum(map(self._vector, features))

    def units(self, vector: Vector) -> Units:
        """Return the vector's values, with zero in place of each negative one."""
        return [value // MATRIX_STEPS if value > 0 else 0 for value in self._unpacked(vector)]

    def through(self, layer: str, units: Units) -> Vector:
        return sum([unit * row for unit, row in zip(units, self._layers[layer], strict=True) if unit])

    def score(self, output: str, vector: Vector) -> float:
        """Return the log-odds that the column is personal."""
        weights, bias = self._weights.outputs[output]
        pairs = zip(self._unpacked(vector), weights, strict=True)
        return sum([value * weight for value, weight in pairs if value > 0]) / _IN_A_SCORE + bias

    def _vector_of(self, feature: str) -> Vector:
        weights, vector = self._weights, 0
        if (index := self._features.get(feature)) is not None:
            vector = self._packed(_row(weights.rows, index, self._width)) * MATRIX_STEPS
        place, _, word = feature.partition(":")
        if matrix := self._places.get(place):
            for part in parts_of(word, self._words):
                vector += sum(map(mul, _row(weights.word_vectors, self._words[part], len(matrix)), matrix))
        return vector

    def _packed(self, values: Iterable[int]) -> Vector:
        # Flipping each sign bit and taking it away again lets a negative field borrow from the next one.
        return (int.from_bytes(self._fields.pack(*values), "little") ^ self._signs) - self._signs

    def _unpacked(self, vector: Vector) -> tuple[int, ...]:
        return self._fields.unpack(((vector + self._signs) ^ self._signs).to_bytes(self._fields.size, "little"))


def load() -> Network:
    return Network(msgspec.msgpack.decode(FILE.read_bytes(), type=Weights))


def _row(table: bytes, index: int, width: int) -> memoryview:
    return memoryview(table)[index * width : (index + 1) * width].cast("b")

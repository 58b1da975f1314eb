"""Gives each word a vector, from two pretrained encoders and from word_kinds.txt, whose kinds are model-labelled."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

_ENCODERS = "sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_COMPONENTS, _BATCH, _WEIGHT_OF_A_KIND = 96, 256, 0.7


def words_by_kind() -> dict[str, set[str]]:
    kinds = defaultdict(set)
    for line in Path(__file__).with_name("word_kinds.txt").read_text().splitlines():
        kind, *words = line.split()
        kinds[kind].update(words)
    return kinds


def vectors_of(words: Sequence[str]) -> torch.Tensor:
    kinds = words_by_kind().values()
    marks = torch.tensor([[_WEIGHT_OF_A_KIND * (word in kind) for kind in kinds] for word in words])
    return torch.hstack([*(_reduced(_encoded(words, encoder)) for encoder in _ENCODERS), marks])


@torch.no_grad()
def _encoded(words: Sequence[str], encoder: str) -> torch.Tensor:
    tokenizer, model = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)
    sums = []
    for start in range(0, len(words), _BATCH):
        batch = tokenizer(words[start : start + _BATCH], padding=True, return_tensors="pt")
        sums.append((model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1))
    return torch.nn.functional.normalize(torch.vstack(sums))


def _reduced(vectors: torch.Tensor) -> torch.Tensor:
    """Return the principal components, scaled so that a word's vector is about 1 long."""
    left, strengths, _ = torch.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
    components = (left * strengths)[:, :_COMPONENTS]
    return components / components.square().sum(1).mean().sqrt()

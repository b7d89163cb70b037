"""A BERT-style encoder on CTranslate2, built from its safetensors file without torch."""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from secjudge.core.errors import ServiceError
from secjudge.core.output import shorten

Vectors = NDArray[np.float32]


class Recipe(NamedTuple):
    """The layer and the rescaling baseline are those of `bert-score` 0.3.13."""

    repository: str
    layer: int
    baseline: float


DEFAULT_ENCODER = "roberta-large"
ENCODERS = {
    DEFAULT_ENCODER: Recipe("FacebookAI/roberta-large", 17, 0.83122575),
    "roberta-base": Recipe("FacebookAI/roberta-base", 10, 0.814463),
    "distilbert-base-uncased": Recipe("distilbert/distilbert-base-uncased", 5, 0.66620487),
}

MOST_TOKENS = 512
# Cores take whole batches. Sharing one makes them wait on each other, badly so on a busy machine.
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_LANES = min(_CORES, 8)
# Query, key, value, attention output, its norm, the two feed-forward layers, and their norm.
_PARTS = {
    "roberta": "encoder.layer attention.self.query attention.self.key attention.self.value "
    "attention.output.dense attention.output.LayerNorm intermediate.dense output.dense "
    "output.LayerNorm",
    "distilbert": "transformer.layer attention.q_lin attention.k_lin attention.v_lin "
    "attention.out_lin sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
}


class Embedding(NamedTuple):
    vectors: Vectors
    """A unit vector for each token."""
    is_content: NDArray[np.bool_]
    """False for the start and end tokens, even where the text spells one out."""


class Encoder:
    def __init__(self, name: str) -> None:
        import ctranslate2
        from tokenizers import Tokenizer

        recipe = ENCODERS[name]
        config = json.loads(_fetch(recipe, "config.json").read_bytes())
        tokenizer: Any = Tokenizer.from_file(str(_fetch(recipe, "tokenizer.json")))
        # Version 1 compiles first. Users who also have transformers are held to an older one.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        # RoBERTa's word pieces include the space before them, so the first word needs one too.
        self._prefix = " " if config["model_type"] == "roberta" else ""
        weights = _fetch(recipe, "model.safetensors")
        try:
            with tempfile.TemporaryDirectory() as folder:
                _convert(weights, config, recipe.layer, folder)
                self._model = ctranslate2.Encoder(
                    folder,
                    compute_type="float32",
                    inter_threads=_LANES,
                    intra_threads=_CORES // _LANES,
                )
        except OSError as error:
            raise ServiceError(
                f"The encoder {name} cannot be prepared ({error})",
                "Free 2 GB in the temporary folder, or point TMPDIR at another.",
            ) from None

    def embed(self, texts: Sequence[str]) -> list[Embedding]:
        tokens = [self._tokens(text) for text in texts]
        waiting, batches = sorted(range(len(texts)), key=lambda place: -len(tokens[place])), []
        while waiting:
            size = MOST_TOKENS // len(tokens[waiting[0]])
            batches.append(waiting[:size])
            del waiting[:size]
        vectors: dict[int, Vectors] = {}

        def encode(batch: list[int]) -> None:
            output = self._model.forward_batch([tokens[place] for place in batch])
            for place, padded in zip(batch, np.array(output.last_hidden_state), strict=True):
                own = padded[: len(tokens[place])]
                vectors[place] = own / np.linalg.norm(own, axis=1, keepdims=True)

        with ThreadPoolExecutor(_LANES) as lanes:
            list(lanes.map(encode, batches))
        return [
            Embedding(vectors[place], np.isin(ids, (ids[0], ids[-1]), invert=True))
            for place, ids in enumerate(tokens)
        ]

    def _tokens(self, text: str) -> list[int]:
        ids = list(self._tokenizer.encode(self._prefix + text.strip()).ids)
        return ids[:-1][: MOST_TOKENS - 1] + ids[-1:]


def _fetch(recipe: Recipe, file: str) -> Path:
    """From the Hugging Face cache. The hub is asked only for a file that is not there."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # `bert-score` downloads the same files under the model's short name.
    for repository in (recipe.repository, recipe.repository.partition("/")[2]):
        if isinstance(cached := try_to_load_from_cache(repository, file), str):
            return Path(cached)
    try:
        return Path(hf_hub_download(recipe.repository, file, token=False))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise ServiceError(
            f"{recipe.repository} cannot be downloaded ({shorten(str(error), 160)})",
            "Check the network and HF_HUB_OFFLINE, or use --encoder none for ROUGE-L alone.",
        ) from None


def _convert(weights: Path, config: dict[str, Any], layers: int, folder: str) -> None:
    """Save the first `layers` layers in CTranslate2's format."""
    from ctranslate2 import specs
    from safetensors import safe_open

    family = config["model_type"]
    encoder = specs.TransformerEncoderSpec(
        layers,
        config.get("num_attention_heads") or config["n_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
    )
    with safe_open(weights, "numpy") as file:
        _fill(encoder, family, lambda name: file.get_tensor(f"{family}.{name}"))
    model = specs.TransformerEncoderModelSpec(encoder)
    model.config.layer_norm_epsilon = config.get("layer_norm_eps", 1e-12)
    model.register_vocabulary(map(str, range(config["vocab_size"])))  # It is given ids only.
    model.config.unk_token = "0"  # noqa: S105
    model.validate()
    model.save(folder)


def _fill(encoder: Any, family: str, tensor: Callable[[str], Vectors]) -> None:
    def linear(target: Any, *names: str) -> None:
        target.weight = np.concatenate([tensor(f"{name}.weight") for name in names])
        target.bias = np.concatenate([tensor(f"{name}.bias") for name in names])

    def norm(target: Any, name: str) -> None:
        target.gamma, target.beta = tensor(f"{name}.weight"), tensor(f"{name}.bias")

    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = tensor("embeddings.word_embeddings.weight")
    positions = tensor("embeddings.position_embeddings.weight")
    if family == "roberta":  # Its positions start at 2, and every token has the one token type.
        positions = positions[2:] + tensor("embeddings.token_type_embeddings.weight")
    encoder.position_encodings.encodings = positions
    norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    stack, *parts = _PARTS[family].split()
    for number, layer in enumerate(encoder.layer):
        *fused, out, out_norm, wide, narrow, last_norm = (f"{stack}.{number}.{p}" for p in parts)
        linear(layer.self_attention.linear[0], *fused)
        linear(layer.self_attention.linear[1], out)
        norm(layer.self_attention.layer_norm, out_norm)
        linear(layer.ffn.linear_0, wide)
        linear(layer.ffn.linear_1, narrow)
        norm(layer.ffn.layer_norm, last_norm)

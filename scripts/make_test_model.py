"""Convert a tiny chat model to GGUF, for the tests that talk to a real llama.cpp server.

The model is SmolLM2-135M-Instruct, by Hugging Face (Apache-2.0). It is far too small to grade:
it tests the protocol only. llama.cpp's own converter needs torch, which this avoids.
"""

import json
import os
from pathlib import Path

import gguf
import numpy as np
import safetensors

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TARGET = Path(__file__).parents[1] / ".cache" / "judge.gguf"


def download() -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    wanted = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    files = [hf_hub_download(REPOSITORY, name, token=False) for name in wanted]
    return Path(files[0]).parent


def describe_network(writer: gguf.GGUFWriter, config: dict) -> None:
    for add, key in (
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[key])


def describe_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * len(by_id)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(len(by_id))])
    writer.add_token_types(kinds)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def pair_rotary_rows(matrix: np.ndarray, head_size: int) -> np.ndarray:
    """Within a head, transformers rotates row i with row i + half; llama.cpp wants neighbours."""
    within_head = np.arange(head_size).reshape(2, -1).T.ravel()
    head_starts = np.arange(0, len(matrix), head_size)
    return matrix[np.add.outer(head_starts, within_head).ravel()]


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    tensors = dict(safetensors.deserialize((folder / "model.safetensors").read_bytes()))
    for source, tensor in sorted(tensors.items()):
        # numpy has no bfloat16, so gguf widens it.
        stored_as = gguf.GGMLQuantizationType[tensor["dtype"]]
        values = gguf.dequantize(np.frombuffer(tensor["data"], np.uint8), stored_as)
        values = values.reshape(tensor["shape"])
        if source.endswith(("q_proj.weight", "k_proj.weight")):
            values = pair_rotary_rows(values, head_size)
        name = names.get_name(source, try_suffixes=[".weight"])
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, eight_bit), raw_dtype=eight_bit)


def main() -> None:
    folder = download()
    config = json.loads((folder / "config.json").read_bytes())
    TARGET.parent.mkdir(exist_ok=True)
    draft = TARGET.with_suffix(".part")  # An interrupted run must not leave half a model.
    writer = gguf.GGUFWriter(draft, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(TARGET)
    print(f"Wrote {TARGET}")


if __name__ == "__main__":
    main()

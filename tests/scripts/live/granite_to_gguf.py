"""Download a dense Granite 4.0 model and write it as a Q8_0 GGUF file.

llama.cpp's own converter needs PyTorch and is not part of its conda-forge package.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

Json = dict[str, Any]


def read_json(path: Path) -> Json:
    document: Json = json.loads(path.read_bytes())
    return document


def add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer: gguf.GGUFWriter, config: Json, model: Path) -> None:
    tokenizer = read_json(model / "tokenizer.json")
    by_id = {i: (text, gguf.TokenType.NORMAL) for text, i in tokenizer["model"]["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        # The server hides CONTROL tokens, and its parser has to see <tool_call>.
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        by_id[token["id"]] = (token["content"], kind)
    vocabulary = [by_id[i] for i in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list([text for text, _ in vocabulary])
    writer.add_token_types([kind for _, kind in vocabulary])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((model / "chat_template.jinja").read_text(encoding="utf-8"))


class Safetensors:
    def __init__(self, path: Path) -> None:
        raw = np.memmap(path, np.uint8, "r")
        header_end = 8 + int.from_bytes(raw[:8].tobytes(), "little")
        self.index = json.loads(raw[8:header_end].tobytes())
        self.data = raw[header_end:]

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        entry = self.index[f"model.{name}.weight"]
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}; only BF16 weights can be converted.")
        start, end = entry["data_offsets"]
        # NumPy has no bfloat16, which is the upper half of a float32.
        widened = np.array(self.data[start:end]).view("<u2").astype(np.uint32) << 16
        return widened.view(np.float32).reshape(entry["shape"])


def interleave_rope(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Hugging Face stores a head's rotary pairs as two halves; llama.cpp wants them adjacent."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def tensors(config: Json, weights: Safetensors) -> Iterator[tuple[str, NDArray[np.float32]]]:
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    yield "token_embd", weights["embed_tokens"]
    yield "output_norm", weights["norm"]
    for i in range(config["num_hidden_layers"]):
        layer, block = f"layers.{i}", f"blk.{i}"
        gate, up = np.split(weights[f"{layer}.shared_mlp.input_linear"], 2)
        yield f"{block}.attn_norm", weights[f"{layer}.input_layernorm"]
        yield f"{block}.attn_q", interleave_rope(weights[f"{layer}.self_attn.q_proj"], heads)
        yield f"{block}.attn_k", interleave_rope(weights[f"{layer}.self_attn.k_proj"], kv_heads)
        yield f"{block}.attn_v", weights[f"{layer}.self_attn.v_proj"]
        yield f"{block}.attn_output", weights[f"{layer}.self_attn.o_proj"]
        yield f"{block}.ffn_norm", weights[f"{layer}.post_attention_layernorm"]
        yield f"{block}.ffn_gate", gate
        yield f"{block}.ffn_up", up
        yield f"{block}.ffn_down", weights[f"{layer}.shared_mlp.output_linear"]


def convert(name: str, model: Path, output: Path) -> None:
    config = read_json(model / "config.json")
    if set(config["layer_types"]) != {"attention"} or config["num_local_experts"]:
        sys.exit(f"{name} has Mamba layers or experts; only dense models can be converted.")
    writer = gguf.GGUFWriter(output, "granite")
    writer.add_name(name)
    add_architecture(writer, config)
    add_tokenizer(writer, config, model)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for tensor, weight in tensors(config, Safetensors(model / "model.safetensors")):
        if weight.ndim == 1:
            writer.add_tensor(f"{tensor}.weight", weight)
        else:
            writer.add_tensor(f"{tensor}.weight", gguf.quants.quantize(weight, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its name on Hugging Face")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.output.parent) as download:
        snapshot_download(args.model, local_dir=download)
        convert(args.model, Path(download), args.output)


if __name__ == "__main__":
    main()

"""The built-in models."""

import pytest
import torch
from plans import run_to_end

from yardstick.optim.arms import ARMS
from yardstick.plan import Recipe, Run
from yardstick.workloads.pretraining.models.build import build_model
from yardstick.workloads.pretraining.models.llama import SIZES, Llama


def as_qwen3(model):
    """transformers' Llama with QK-norm, holding our weights."""
    transformers = pytest.importorskip("transformers")
    ours = model.config
    config = transformers.Qwen3Config(
        **{"vocab_size": ours.vocab, "hidden_size": ours.width, "intermediate_size": ours.hidden},
        **{"num_hidden_layers": ours.layers, "head_dim": ours.width // ours.heads},
        **{"num_attention_heads": ours.heads, "num_key_value_heads": ours.heads, "tie_word_embeddings": True},
    )
    weights = {"embed_tokens": model.tokens, "norm": model.final_norm.weight}
    for index, block in enumerate(model.blocks):
        parts = {
            ("input_layernorm",): block.attention_norm,
            ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"): block.qkv,
            ("self_attn.q_norm",): block.query_norm,
            ("self_attn.k_norm",): block.key_norm,
            ("self_attn.o_proj",): block.attention_out,
            ("post_attention_layernorm",): block.mlp_norm,
            ("mlp.down_proj",): block.mlp_out,
        }
        for names, layer in parts.items():
            for name, weight in zip(names, layer.weight.chunk(len(names)), strict=True):
                weights[f"layers.{index}.{name}"] = weight
        for first, name in enumerate(("gate_proj", "up_proj")):
            weights[f"layers.{index}.mlp.{name}"] = block.mlp_in.weight[first::2]
    theirs = transformers.Qwen3ForCausalLM(config)
    theirs.model.load_state_dict({f"{name}.weight": weight for name, weight in weights.items()})
    return theirs


@torch.no_grad()
def test_llama_gives_the_logits_of_transformers():
    model = build_model("llama-tiny", 320, 200, seed=0)
    for parameter in model.parameters():
        parameter += torch.randn_like(parameter) * 0.1  # gains and attention that matter
    tokens = torch.randint(320, (2, 200))
    torch.testing.assert_close(model(tokens), as_qwen3(model)(tokens).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("millions", [30, 124, 355])
def test_llama_sizes_are_near_their_names(millions):
    with torch.device("meta"):
        model = Llama(SIZES[f"llama-{millions}m"])
    assert sum(p.numel() for p in model.parameters()) == pytest.approx(millions * 1e6, rel=0.015)


@pytest.mark.parametrize("arm", ["ref", "flash"])
def test_llama_learns(arm, tmp_path, on_cpu):
    recipe = Recipe(steps=30, batch=4, context=16, lr=1e-2, warmup=5, eval_batches=2)
    record, losses = run_to_end(Run(arm, "llama-tiny", ARMS[arm], recipe, 0, 0), tmp_path)
    assert record["evals"][-1]["loss"] < losses[0] - 1

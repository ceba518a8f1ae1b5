"""A pretrained model: its files, its tokenizer and its weights. Only `fetch` uses the network."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from transformers.integrations import moe

from yardstick.errors import InputError, describe_failure
from yardstick.plan import Pretrained
from yardstick.randomness import seed_everything
from yardstick.transforms.lora import add_lora

transformers.logging.disable_progress_bar()


def _multiply_experts(rows: Tensor, weight: Tensor, offs: Tensor, multiply: Any = moe._grouped_mm) -> Tensor:
    """Autocast does not know grouped products, so experts in fp32 would be multiplied in fp32."""
    return multiply(rows, weight.bfloat16() if torch.is_autocast_enabled() else weight, offs)


moe._grouped_mm = _multiply_experts


def fetch(spec: Pretrained) -> None:
    """Downloads what the hub's cache lacks, as on the machine that runs an export."""
    for name in spec.names:
        try:
            hf_hub_download(spec.hf, name, revision=spec.revision)
        except Exception as error:
            raise InputError(
                f"Could not fetch {name} of {spec.hf} ({_first_line(error)}). Check the network, or set "
                "HF_HOME to a cache that has it. A gated or private model needs HF_TOKEN."
            ) from error


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


@contextmanager
def _refusing(spec: Pretrained) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or describe_failure(error)[0] != "error":
            raise
        if "trust_remote_code" in str(error):
            cure = 'If you trust that, add "trustRemoteCode": true to the model.'
            raise InputError(f"{spec.hf} needs its own Python code. {cure}") from error
        raise InputError(
            f"transformers {transformers.__version__} cannot load {spec.hf} ({_first_line(error)}). "
            "It needs the files that `save_pretrained` writes, for both the model and its tokenizer."
        ) from error


def _load(kind: Any, spec: Pretrained, **options: Any) -> Any:
    with _refusing(spec):
        cached = {"revision": spec.revision, "local_files_only": True}
        file = spec.files[0].path if spec.files else hf_hub_download(spec.hf, "config.json", **cached)
        options |= {"trust_remote_code": spec.trust_remote_code, "local_files_only": True}
        return kind.from_pretrained(Path(file).parent, **options)


def load_tokenizer(spec: Pretrained) -> Any:
    tokenizer = _load(transformers.AutoTokenizer, spec)
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):  # what transformers makes of missing files
        raise InputError(f"{spec.hf} has no tokenizer. Save one there with `tokenizer.save_pretrained`.")
    return tokenizer


def _model_class(config: Any) -> Any:
    """Some models, such as Mistral 3, come only with their vision tower. It gets no gradients."""
    sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if sees and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def load_skeleton(spec: Pretrained) -> Any:
    """The model without its weights, which shows at once whether it can be trained."""
    config = _load(transformers.AutoConfig, spec)
    is_masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if config.is_encoder_decoder or (is_masked and not getattr(config, "is_decoder", False)):
        raise InputError(f"{spec.hf} is a {config.model_type} model. Choose a causal language model.")
    if getattr(config, "quantization_config", None):
        raise InputError(f"{spec.hf} has quantised weights, which cannot be trained. Choose the original.")
    with _refusing(spec), torch.device("meta"):
        return _model_class(config).from_config(config, trust_remote_code=spec.trust_remote_code)


def load_model(spec: Pretrained, seed: int) -> nn.Module:
    """In fp32 on the CPU. Under LoRA, a checkpoint in bf16 stays so, which loses nothing."""
    config = _load(transformers.AutoConfig, spec)
    dtype = torch.bfloat16 if spec.lora and config.dtype == torch.bfloat16 else torch.float32
    model, found = _load(_model_class(config), spec, dtype=dtype, output_loading_info=True)
    if missing := sorted(found["missing_keys"]):
        raise InputError(
            f"{spec.hf} has no weights for {missing[0]}, which would start at random. "
            "Choose a checkpoint of a whole causal language model."
        )
    for parameter in model.parameters():
        # A weight that needed no cast is a view of its file, which a CPU's peak would miss.
        parameter.data = parameter.data.clone()
    seed_everything(seed)
    return (add_lora(model, spec.lora, spec.hf) if spec.lora else model).train()

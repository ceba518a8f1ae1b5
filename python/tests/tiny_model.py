"""`python tests/tiny_model.py FOLDER` saves a tiny Llama with a tokenizer of bytes."""

import sys

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}[{{ m.role }}]{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)


def make_tokenizer(template=None, unused=0):
    """The bytes' ids come after `unused` others."""
    names = [
        "<s>",
        "</s>",
        *(f"unused{n}" for n in range(unused)),
        *sorted(pre_tokenizers.ByteLevel.alphabet()),
    ]
    backend = Tokenizer(models.BPE({name: index for index, name in enumerate(names)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    )


def save_model(folder, family="llama", template=None, unused=0, dtype=torch.float32, **config):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = {"vocab_size": 258 + unused, "initializer_range": 0.1, "num_key_value_heads": 2} | sizes | config
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **config))
    model.to(dtype).save_pretrained(folder)
    make_tokenizer(template, unused).save_pretrained(folder)


if __name__ == "__main__":
    save_model(sys.argv[1])

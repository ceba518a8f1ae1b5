"""A language model of transformers, trained by `trainer` or `lightning`. Further arguments are switches."""

import sys

import torch
import transformers

on = set(sys.argv[1:])
parts = 4 if "accumulate" in on else 1
lr = 1.02e-3 if "higher-rate" in on else 1e-3
transformers.set_seed(0)
if "liger" in on:
    from liger_kernel.transformers import apply_liger_kernel_to_llama

    apply_liger_kernel_to_llama()
width, layers, vocabulary, length = (384, 6, 8192, 256) if torch.cuda.is_available() else (32, 2, 97, 16)
config = transformers.LlamaConfig(
    vocab_size=vocabulary,
    hidden_size=width,
    intermediate_size=2 * width,
    num_hidden_layers=layers,
    num_attention_heads=width // 64 or 2,
    rms_norm_eps=1e-5 if "epsilon" in on else 1e-6,
)
model = transformers.AutoModelForCausalLM.from_config(
    config, attn_implementation="eager" if "eager" in on else "sdpa"
)
if "bf16-weights" in on:
    model.bfloat16()
if "lora" in on:
    import peft

    lora = peft.LoraConfig(
        r=4, lora_alpha=16 if "alpha" in on else 8, lora_dropout=0.05, target_modules="all-linear"
    )
    model = peft.get_peft_model(model, lora)

# Rows have few or many scored tokens, so that a mean of their batches' means is not the mean.
tokens = (torch.rand(256, length) ** 4 * config.vocab_size).long()
labels = tokens.masked_fill(torch.arange(length) >= torch.randint(3, length, (256, 1)), -100)
rows = [{"input_ids": row, "labels": scored} for row, scored in zip(tokens, labels, strict=True)]

if "trainer" in on:
    arguments = transformers.TrainingArguments(
        "out",
        per_device_train_batch_size=8 // parts,
        gradient_accumulation_steps=parts,
        learning_rate=lr,
        warmup_steps=4,
        weight_decay=0.1,
        bf16="bf16" in on,
        fp16="fp16" in on,
        torch_compile="compile" in on,
        use_cpu=not torch.cuda.is_available(),
        save_steps=1,
        save_total_limit=1,
        logging_steps=1,
        report_to="tensorboard",
    )
    transformers.Trainer(model, arguments, train_dataset=rows).train()
else:
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return self.model(**batch).loss

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), lr)

    trainer = lightning.Trainer(
        max_epochs=1,
        gradient_clip_val=1,
        precision="bf16-mixed" if "bf16" in on else "16-mixed" if "fp16" in on else "32-true",
        callbacks=[lightning.pytorch.callbacks.ModelCheckpoint(every_n_train_steps=1)],
    )
    trainer.fit(Module(), torch.utils.data.DataLoader(rows, 8, shuffle=True))

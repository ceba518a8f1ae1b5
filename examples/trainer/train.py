"""A tiny GPT-2 learns to sort digits, on transformers' Trainer. It takes any of Trainer's arguments."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel, HfArgumentParser, Trainer, TrainingArguments, set_seed

DIGITS = 8
IGNORED = -100


def make_rows(count: int, generator: torch.Generator) -> list[dict[str, torch.Tensor]]:
    """Digits, then the same digits in order. Only the second half is scored."""
    digits = torch.randint(10, (count, DIGITS), generator=generator)
    tokens = torch.cat([digits, digits.sort().values], dim=1)
    labels = tokens.clone()
    labels[:, :DIGITS] = IGNORED
    return [{"input_ids": row, "labels": scored} for row, scored in zip(tokens, labels, strict=True)]


def main() -> None:
    (arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
    # Every run has the same data. The seed decides the first weights, dropout and the order of batches.
    generator = torch.Generator().manual_seed(0)
    validation, training = make_rows(256, generator), make_rows(8192, generator)

    # Trainer sets the seed too, but only after the model is made.
    set_seed(arguments.seed)
    config = GPT2Config(
        vocab_size=10,
        n_positions=2 * DIGITS,
        n_embd=64,
        n_layer=2,
        n_head=4,
        bos_token_id=None,
        eos_token_id=None,
    )
    trainer = Trainer(GPT2LMHeadModel(config), arguments, train_dataset=training, eval_dataset=validation)
    trainer.train()
    trainer.save_state()


if __name__ == "__main__":
    main()

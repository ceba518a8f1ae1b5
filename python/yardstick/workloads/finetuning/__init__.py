"""Fine-tuning a pretrained causal language model, on transformers and peft."""

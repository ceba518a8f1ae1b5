"""Will it fit? A training step's memory, traced on meta tensors."""

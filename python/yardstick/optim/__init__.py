"""The optimizers, and what can be read from a live one."""

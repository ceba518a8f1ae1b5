"""Ways to turn a batch into gradients, from plain autograd to hand-written kernels."""

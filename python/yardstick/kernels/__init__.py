"""Triton kernels. None uses atomics or autotuning, so each gives the same bits every time."""

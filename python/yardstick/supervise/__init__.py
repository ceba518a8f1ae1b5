"""Runs a plan's tasks in worker processes. Nothing here imports torch."""

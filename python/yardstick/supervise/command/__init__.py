"""Runs a user's own command. It needs psutil and nvidia-ml-py, and neither torch nor numpy."""

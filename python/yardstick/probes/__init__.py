"""Measurements that need no training data."""

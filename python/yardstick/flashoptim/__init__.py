"""FlashOptim: the portable optimizer, the adapter for its library, and its diagnostics."""

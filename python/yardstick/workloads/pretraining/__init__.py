"""Next-token prediction on token shards, with its models, engines and kernels."""

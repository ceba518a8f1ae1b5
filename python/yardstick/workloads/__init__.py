"""What is trained and how it is scored: each workload owns its model, batches, loss and evaluation."""

"""GPT-2, ResNet-50 and users' models."""

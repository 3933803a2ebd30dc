"""PyTorch modules that several tasks share."""

"""Configuration, presets, the model directory, model cards and migrations."""

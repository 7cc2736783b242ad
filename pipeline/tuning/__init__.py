"""Searching settings with Optuna: `gpuacs tune`."""

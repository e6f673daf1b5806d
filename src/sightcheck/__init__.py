"""Measure whether multimodal models say what is really there."""

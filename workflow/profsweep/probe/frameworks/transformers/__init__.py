"""Transformers' Trainer, and Accelerate."""

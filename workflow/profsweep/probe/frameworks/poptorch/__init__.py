"""PopTorch and PopART."""

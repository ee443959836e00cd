"""What the GPU did: its kernels, their arithmetic and counters, and its memory."""

"""Small programs with known answers. `cases`, `program` and `__main__` need only Python 3.8 and PyTorch."""

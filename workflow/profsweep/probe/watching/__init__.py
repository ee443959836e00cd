"""The probe's side of `profsweep watch`. protocol.py says how the parts work together."""

"""Live counts and click histories: one NumPy implementation, for training and for the server."""

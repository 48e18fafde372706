"""Which dependencies belong on this system, installing them, and checking them."""

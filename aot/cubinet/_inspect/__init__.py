"""Read a built wheel, describe it, and compare it with another."""

"""The compiled timing model, one module per hardware unit."""

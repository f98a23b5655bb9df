"""Machine code: cubins, fat binaries, and the sources that compile to them."""

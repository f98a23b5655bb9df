"""Runs machine code to learn each warp's path and addresses."""

"""`python -m smsim`."""

from smsim.cli import program

raise SystemExit(program())

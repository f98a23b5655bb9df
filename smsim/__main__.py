"""`python -m smsim`."""

from smsim.cli import main

raise SystemExit(main())

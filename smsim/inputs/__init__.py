"""The input formats, each of which becomes a Workload."""

"""Running a workload on a machine."""

"""Many runs of one workload."""

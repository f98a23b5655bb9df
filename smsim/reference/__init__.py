"""The SM core as plain SimPy processes: the specification that the engine must match."""

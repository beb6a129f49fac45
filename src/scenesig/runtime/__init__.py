"""How any job runs: in batches, with progress, interruptibly, and on one BLAS thread."""

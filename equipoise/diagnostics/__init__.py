"""Balance, overlap, the verdict and sensitivity."""

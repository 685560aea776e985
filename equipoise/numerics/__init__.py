"""Array arithmetic that knows nothing of treatments and outcomes."""

"""From a design and an outcome to an estimate and its variance."""

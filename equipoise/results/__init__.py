"""From arrays to the wire's result and its tables."""

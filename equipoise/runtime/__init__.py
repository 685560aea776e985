"""What an analysis may use while it runs: threads, compiled loops, and a place to report progress."""

"""The wire contract: specs, results, jobs and errors."""

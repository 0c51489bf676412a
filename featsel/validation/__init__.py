"""What held-out rows and resamples show of any method: its k, its scores, its stability and its leaks."""

"""The cross-fitted stack of models behind `auto`, for scores and outcomes alike."""

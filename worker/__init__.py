"""Running jobs: in a local pool or on Celery."""

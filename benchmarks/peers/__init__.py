"""The same bot as one would first build it, on Celery and on stock RQ."""

"""The operators' app: the view of the log in SQL, its pages and its commands."""

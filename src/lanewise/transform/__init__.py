"""Changes that make parallelism visible. None imports a vectorizer: each offers its changes to `choose.py`."""

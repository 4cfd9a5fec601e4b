"""The console's pages, a module each. `urls.py` says who may use them."""

"""The command line, the worker and the web page."""

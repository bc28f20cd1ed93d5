"""Compiles a plugin's folder into one module. `tholepin build` runs this."""

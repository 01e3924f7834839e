"""Network definitions, export, training and evaluation. Needs the `lab` extra."""

"""``sampan check``: what a program or a model uses that Sampan does not offer."""

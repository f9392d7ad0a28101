"""The ``sampan demo`` command."""

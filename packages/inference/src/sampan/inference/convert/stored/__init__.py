"""The frozen table of Sampan's own ops that files may hold."""

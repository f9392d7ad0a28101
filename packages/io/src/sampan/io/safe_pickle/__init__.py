"""Reads pickles without running code from them."""

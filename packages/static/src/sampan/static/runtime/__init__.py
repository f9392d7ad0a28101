"""Runs graphs, as native plans or op by op."""

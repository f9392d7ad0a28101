"""The op sample table, a module for each family of ops."""

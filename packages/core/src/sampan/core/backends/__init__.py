"""The devices that run ops."""

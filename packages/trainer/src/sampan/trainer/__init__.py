"""Trains, evaluates and describes a network in a few lines."""

from sampan.trainer._model import Model
from sampan.trainer._summary import flops, summary

__all__ = ["Model", "flops", "summary"]

"""Gives programs Paddle's op sets, which load only when one is first used."""

import importlib

from sampan.static.converter import register_converter

register_converter(lambda: importlib.import_module("sampan.inference.program_hooks"))

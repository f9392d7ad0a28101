"""Chooses which build of the kernels runs."""

import os

from sampan.kernels import _native

_VARIABLE = "SAMPAN_ISA"
_WIDEST = ("avx512", "amx")
_current = ""


def supported_instruction_sets() -> list[str]:
    """Return the instruction sets that this processor can run, best first."""
    return _native.supported_instruction_sets()


def instruction_set() -> str:
    """Return the instruction set in use."""
    return _current


def has_narrow_int8_sums() -> bool:
    """Return whether int8 products add up in 16 bits where they can, so that small weights gain."""
    bits = {"avx2": 256, "avx512": 512}.get(_current)
    return bits is not None and not _native.has_dot_products(bits)


def has_fast_int16_products() -> bool:
    """Return whether products of int16 outrun float32's. On AVX-512, that takes VNNI."""
    return _native.has_dot_products(512) if _current in _WIDEST else _current == "avx2"


def winograd_tile(height: int, width: int, inputs: int, outputs: int, is_int8: bool) -> int:
    """Return the side of the tiles that a predictor's dense 3x3 convolution takes, or 0."""
    lanes = 16 if _current in _WIDEST else 8
    of_floats, of_levels = _native.winograd_tiles(height, width, inputs, outputs, lanes)
    return of_levels if is_int8 else of_floats


def use_instruction_set(name: str) -> None:
    """Switch every kernel to its build for the instruction set ``name``."""
    global _current
    if name not in supported_instruction_sets():
        raise ValueError(
            f"The instruction set ({_VARIABLE}) is {name!r}, but this processor supports only "
            f"{', '.join(supported_instruction_sets())}."
        )
    if not _native.choose_tile_unit(name == "amx"):
        raise ValueError(
            f"The instruction set ({_VARIABLE}) is 'amx', but Linux refuses it to this process. "
            "It does when a thread's signal stack is too small for AMX's registers."
        )
    build = "avx512" if name == "amx" else name  # AMX changes only the matrix product.
    library = os.path.join(os.path.dirname(_native.__file__), f"libsampan_{build}.so")
    _native.load_kernels(os.fsencode(library))
    _current = name


def _best() -> str:
    best = supported_instruction_sets()[0]
    return "avx512" if best == "amx" and not _native.choose_tile_unit(True) else best


use_instruction_set(os.environ.get(_VARIABLE) or _best())

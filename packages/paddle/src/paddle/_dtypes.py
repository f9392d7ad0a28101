"""The dtypes under their top-level names."""

from sampan.core.dtypes import DType as dtype
from sampan.core.dtypes import finfo, iinfo

__all__ = [
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "dtype",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
]

bool = dtype.BOOL
uint8 = dtype.UINT8
int8 = dtype.INT8
int16 = dtype.INT16
int32 = dtype.INT32
int64 = dtype.INT64
float16 = dtype.FLOAT16
bfloat16 = dtype.BFLOAT16
float32 = dtype.FLOAT32
float64 = dtype.FLOAT64
complex64 = dtype.COMPLEX64
complex128 = dtype.COMPLEX128

"""The dtypes under their top-level names."""

from sampan.core import dtypes as _dtypes

__all__ = [
    "bfloat16",
    "bool",
    "cdouble",
    "cfloat",
    "complex64",
    "complex128",
    "double",
    "dtype",
    "finfo",
    "float",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "half",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "long",
    "uint8",
]

dtype, finfo, iinfo = _dtypes.DType, _dtypes.finfo, _dtypes.iinfo

bool = dtype.BOOL
uint8 = dtype.UINT8
int8 = dtype.INT8
int16 = dtype.INT16
int32 = dtype.INT32
int64 = dtype.INT64
float8_e4m3fn = dtype.FLOAT8_E4M3FN
float8_e5m2 = dtype.FLOAT8_E5M2
float16 = dtype.FLOAT16
bfloat16 = dtype.BFLOAT16
float32 = dtype.FLOAT32
float64 = dtype.FLOAT64
complex64 = dtype.COMPLEX64
complex128 = dtype.COMPLEX128
half, float, double, long = float16, float32, float64, int64
cfloat, cdouble = complex64, complex128

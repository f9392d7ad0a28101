"""Old losses have shape [1], and scripts give their arrays to ``float``, ``int`` and ``%f``.

NumPy refuses that from 2.4 on. A subclass would not survive ``float(np.array(loss))``, so importing
this restores the conversion for every array of one element.
"""

from sampan.kernels import _native

_native.convert_one_element_arrays()

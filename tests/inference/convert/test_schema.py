import inspect

import pytest

from sampan.inference.convert.exporter import export_op
from sampan.inference.convert.schema import PIR_OPS, import_op


@pytest.mark.parametrize("op", PIR_OPS.values(), ids=PIR_OPS)
def test_a_function_takes_what_its_op_declares(op):
    names = [each.name for each in op.parameters]
    assert len(set(names)) == len(names)
    if op.function is not tuple:
        used = [each for each in op.parameters if not each.unused]
        inspect.signature(op.function).bind(*used)


def test_a_second_declaration_is_refused():
    with pytest.raises(ValueError, match="relu is declared twice"):
        import_op("relu", abs, inputs=["x"])
    with pytest.raises(ValueError, match="relu has two exports"):
        export_op("relu", abs)

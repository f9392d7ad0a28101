import inspect
import pkgutil

import pytest

from sampan.inference.convert import ops
from sampan.inference.convert.exporter import export_op
from sampan.inference.convert.ops import declare_ops
from sampan.inference.convert.schema import LEGACY_OPS, PIR_OPS, import_op

declare_ops()


@pytest.mark.parametrize("op", PIR_OPS.values(), ids=PIR_OPS)
def test_a_function_takes_what_its_op_declares(op):
    names = [each.name for each in op.parameters]
    assert len(set(names)) == len(names)
    if op.function is not tuple:
        used = [each for each in op.parameters if not each.unused]
        inspect.signature(op.function).bind(*used)


def test_what_a_name_means_does_not_depend_on_the_families_that_are_imported():
    shared = {name for op in PIR_OPS.values() for name in op.legacy_names if LEGACY_OPS[name] != op}
    assert shared == {"fill_constant", "matrix_rank", "split", "tril_triu"}  # Each in one family.
    assert [name for name in PIR_OPS if f"{name}_" in PIR_OPS] == ["assign_value"]  # So is this.


def test_every_family_is_listed():
    for found in pkgutil.iter_modules(ops.__path__):
        assert f".{found.name}" in ops._FAMILIES.split()


def test_a_second_declaration_is_refused():
    with pytest.raises(ValueError, match="relu is declared twice"):
        import_op("relu", abs, inputs=["x"])
    with pytest.raises(ValueError, match="relu has two exports"):
        export_op("relu", abs)

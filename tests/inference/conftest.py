import pytest

from sampan import static
from sampan.core import Scope, unique_name


@pytest.fixture
def program():
    """Static mode, with new default programs, a new scope and names that start from 0."""
    main = static.Program()
    with static.program_guard(main, static.Program()), static.scope_guard(Scope()):
        static.enable_static()
        with unique_name.guard():
            yield main
        static.disable_static()


@pytest.fixture(params=[".json", ".pdmodel"])
def suffix(request, set_flags):
    """Export in each format alone."""
    set_flags({"FLAGS_enable_pir_api": request.param == ".json"})
    return request.param

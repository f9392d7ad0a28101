import os
import subprocess
import sys

import pytest

from sampan.core import flags


def test_a_hint_can_be_set_and_read():
    name = "FLAGS_eager_delete_tensor_gb"
    before = flags.get_flags(name)
    flags.set_flags({name: "1.5"})
    assert flags.get_flags([name]) == {name: 1.5}
    flags.set_flags(before)


def test_one_bad_flag_sets_none():
    with pytest.raises(ValueError, match=r"'FLAGS_check_nan'\. Did you mean FLAGS_check_nan_inf"):
        flags.set_flags({"FLAGS_check_nan_inf": True, "FLAGS_check_nan": True})
    with pytest.raises(ValueError, match="FLAGS_check_nan_inf is 'maybe'"):
        flags.set_flags({"FLAGS_check_nan_inf": "maybe"})
    with pytest.raises(ValueError, match="no flag named"):
        flags.get_flags("FLAGS_none")
    assert not flags.get_flags("FLAGS_check_nan_inf")["FLAGS_check_nan_inf"]


@pytest.mark.parametrize(("value", "fails"), [("true", True), ("0", False)])
def test_the_environment_turns_the_check_on(value, fails):
    code = "from sampan.core import ops; ops.zeros([2]).log()"
    env = {**os.environ, "FLAGS_check_nan_inf": value}
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env)
    assert ("RuntimeError: log: " in result.stderr, result.returncode) == (fails, fails)

import itertools
import os
import resource
import signal

import numpy as np
import pytest

from sampan import io

NAMES = ("a", "b", "inner/c")
CALLS = ("fsync", "replace", "rename", "unlink", "rmdir")


def save(folder, number):
    io.write_variables(folder, {name: np.full(3, number) for name in NAMES})


def versions(folder):
    return {record.array[0] for record in io.read_variables(folder, NAMES).values()}


def dies_at(step, action):
    """Run ``action`` in a child that is killed at its so-manieth call that changes the disk."""
    if (child := os.fork()) == 0:
        steps = itertools.count()

        def deadly(call):
            def instead(*args, **kwargs):
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return call(*args, **kwargs)

            return instead

        for name in CALLS:
            setattr(os, name, deadly(getattr(os, name)))
        os._exit(action() or 0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_step_leaves_one_whole_version(tmp_path):
    seen = set()
    for step in itertools.count():
        save(tmp_path, 1)
        if not dies_at(step, lambda: save(tmp_path, 2)):
            break
        (version,) = versions(tmp_path)
        seen.add(version)
    assert seen == {1, 2}
    assert io.list_saved(tmp_path) == sorted(NAMES)


def test_a_full_disk_keeps_the_old_version_and_leaves_nothing(tmp_path):
    save(tmp_path, 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"Writing failed.*/b"):
            io.write_variables(tmp_path, {"a": np.zeros(3), "b": np.zeros(1000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert versions(tmp_path) == {1}
    assert sorted(os.listdir(tmp_path)) == ["a", "b", "inner"]


@pytest.mark.parametrize("name", ["../outside", "/absolute", "a/../../b", ""])
def test_a_name_never_leads_outside_its_folder(tmp_path, name):
    with pytest.raises(ValueError, match="not allowed"):
        io.write_variables(tmp_path / "model", {name: np.zeros(1)})
    with pytest.raises(ValueError, match="not allowed"):
        io.read_variables(tmp_path / "model", [name])


def test_a_link_is_followed_and_permissions_stay(tmp_path):
    io.save(1, target := tmp_path / "target")
    target.chmod(0o600)
    (link := tmp_path / "link").symlink_to(target)
    io.save(2, link)
    assert (io.load(target), link.is_symlink(), target.stat().st_mode & 0o777) == (2, True, 0o600)

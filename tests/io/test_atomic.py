import errno
import itertools
import os
import resource
import shutil
import signal
import threading
import time

import numpy as np
import pytest

from sampan import io

NAMES = ("a", "b", "inner/c")
CALLS = ("fsync", "replace", "rename", "unlink", "rmdir")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def save(folder, number):
    io.write_variables(folder, {name: np.full(3, number) for name in NAMES})


def versions(folder):
    return {record.array[0] for record in io.read_variables(folder, NAMES).values()}


def hidden(folder):
    return [path.name for path in folder.rglob(".*")]


def dies_at(step, action, calls=CALLS):
    """Run ``action`` in a child that is killed at its so-manieth call that changes the disk."""
    if (child := os.fork()) == 0:
        steps = itertools.count()

        def deadly(call):
            def instead(*args, **kwargs):
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return call(*args, **kwargs)

            return instead

        for name in calls:
            setattr(os, name, deadly(getattr(os, name)))
        os._exit(action() or 0)
    return os.waitpid(child, 0)[1] != 0


def test_a_kill_at_any_step_leaves_one_whole_version(tmp_path):
    seen = set()
    for step in itertools.count():
        save(tmp_path, 1)
        assert not hidden(tmp_path)
        if not dies_at(step, lambda: save(tmp_path, 2)):
            break
        (version,) = versions(tmp_path)
        seen.add(version)
        assert all((tmp_path / name).is_file() for name in NAMES)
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


def visible(folder):
    """Return the versions that a tool sees if it copies only the files."""
    shutil.copytree(folder, plain := folder.with_name("plain"), ignore=shutil.ignore_patterns(".*"))
    found = versions(plain)
    shutil.rmtree(plain)
    return found


@pytest.mark.parametrize("step", range(3))
def test_ctrl_c_between_renames_leaves_whole_visible_files(tmp_path, monkeypatch, step):
    save(folder := tmp_path / "run", 1)
    steps, replace = itertools.count(), os.replace

    def interrupted(*paths):
        if next(steps) == step:
            raise KeyboardInterrupt
        replace(*paths)

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(folder, 2)
    assert (visible(folder), hidden(folder)) == ({2 if step else 1}, [])


def test_a_copy_of_a_folder_killed_between_renames_is_whole(tmp_path):
    save(folder := tmp_path / "run", 1)
    assert dies_at(1, lambda: save(folder, 2), ["replace"])
    shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    assert versions(tmp_path / "copy") == {2}
    io.save(0, folder / "other")
    io.save(0, folder / "inner" / "other")
    assert (visible(folder), hidden(folder)) == ({2}, [])


@pytest.mark.parametrize("first", [1, 2])
def test_a_backup_that_is_copied_back_wins(tmp_path, first):
    """The first file is the same in both versions, as a program often is, or it differs."""
    save(folder := tmp_path / "run", 1)
    shutil.copytree(folder, tmp_path / "backup")
    new = {name: np.full(3, first if name == "a" else 2) for name in NAMES}
    assert dies_at(1, lambda: io.write_variables(folder, new), ["replace"])
    shutil.copytree(tmp_path / "backup", folder, dirs_exist_ok=True)
    assert versions(folder) == {1}
    save(folder, 3)
    assert (versions(folder), hidden(folder)) == ({3}, [])


def test_loads_get_one_version_while_two_threads_save(tmp_path):
    save(tmp_path, 0)

    def keep_saving(start):
        for number in range(start, start + 15):
            save(tmp_path, number)

    threads = [threading.Thread(target=keep_saving, args=[start]) for start in (100, 200)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        assert len(versions(tmp_path)) == 1
    assert versions(tmp_path) in ({114}, {214})
    assert not hidden(tmp_path)


def test_a_read_runs_again_if_a_save_lands_inside_it(tmp_path):
    save(tmp_path, 1)

    @io.consistent
    def read():
        first = io.load(tmp_path / "a", return_numpy=True)[0]
        if first == 1:
            save(tmp_path, 2)
        return first, io.load(tmp_path / "b", return_numpy=True)[0]

    assert read() == (2, 2)


def test_several_files_are_saved_through_links_and_read_from_either_end(tmp_path):
    save(volume := tmp_path / "volume", 1)
    (folder := tmp_path / "run").mkdir()
    for name in ("a", "b", "inner"):
        (folder / name).symlink_to(volume / name)
    assert dies_at(1, lambda: save(folder, 2), ["replace"])
    assert versions(folder) == versions(volume) == {2}
    save(folder, 3)
    assert (visible(volume), (folder / "a").is_symlink()) == ({3}, True)


def test_a_private_file_stays_so_without_chmod(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOTSUP, "not here")

    save(tmp_path, 1)
    (tmp_path / "a").chmod(0o600)
    for name in ("chmod", "chown", "rename", "link"):
        monkeypatch.setattr(os, name, refuse)
    save(tmp_path, 2)
    assert (versions(tmp_path), (tmp_path / "a").stat().st_mode & 0o777) == ({2}, 0o600)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")
def test_the_owner_stays(tmp_path):
    save(tmp_path, 1)
    os.chown(tmp_path / "b", 1234, 4321)
    save(tmp_path, 2)
    assert ((tmp_path / "b").stat().st_uid, (tmp_path / "b").stat().st_gid) == (1234, 4321)


def test_a_read_only_file_refuses_the_whole_save(tmp_path, monkeypatch):
    save(tmp_path, 1)
    for name, mode in {".": 0o777, "a": 0o666, "b": 0o444}.items():
        (tmp_path / name).chmod(mode)
    monkeypatch.chdir(tmp_path)
    os.seteuid((user := os.geteuid()) or 65534)
    try:
        with pytest.raises(PermissionError, match="'b'"):
            save(".", 2)
    finally:
        os.seteuid(user)
    assert (versions(tmp_path), hidden(tmp_path)) == ({1}, [])


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - 3600,) * 2)


def test_another_hosts_leftovers_go_once_they_are_old(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "uname", lambda: os.uname_result(["other"] * 5))
        assert dies_at(0, lambda: io.save(1, tmp_path / "a"), ["replace"])
    (tmp_path / ".sampan-saving-0-old-host" / "stage").mkdir(parents=True)
    io.save(2, tmp_path / "a")
    assert len(hidden(tmp_path)) == 2
    age(tmp_path)
    io.save(3, tmp_path / "a")
    assert os.listdir(tmp_path) == ["a"]


def half_committed(folder, moved):
    """Leave ``folder`` as format version 1 did if it was killed after moving so many files."""
    save(folder, 1)
    save(commit := folder / ".sampan-commit" / "new", 2)
    for name in NAMES if moved is not None else ():
        (folder / name).unlink()
    for name in NAMES[: moved or 0]:
        (commit / name).rename(folder / name)


@pytest.mark.parametrize("moved", [None, 0, 1, 3])
def test_a_commit_folder_of_version_1_opens_and_is_finished(tmp_path, moved):
    half_committed(folder := tmp_path / "run", moved)
    assert versions(folder) == {2}
    io.save(0, folder / "other")
    assert (visible(folder), hidden(folder)) == ({2}, [])


def test_a_backup_wins_over_a_commit_folder(tmp_path):
    half_committed(folder := tmp_path / "run", 1)
    time.sleep(0.02)  # File times move in ticks.
    save(tmp_path / "backup", 7)
    shutil.copytree(tmp_path / "backup", folder, dirs_exist_ok=True)
    assert versions(folder) == {7}

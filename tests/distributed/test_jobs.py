"""Jobs of several ranks compute what one process does, and end together."""

import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
import pytest
from jobs import PROGRAMS, command, run, succeed

MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    succeed(1, "train", folder := tmp_path_factory.mktemp("alone"))
    return dict(np.load(folder / "state.npz"))


def assert_trained_like(alone, folder):
    for name, value in np.load(folder / "state.npz").items():
        np.testing.assert_allclose(value, alone[name], 0, 1e-5, err_msg=name)


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_collectives(ranks):
    succeed(ranks, "collectives")


@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_reach_the_weights_of_one_process(ranks, alone, tmp_path):
    succeed(ranks, "train", tmp_path)
    assert_trained_like(alone, tmp_path)


def test_sparse_gradients_are_averaged_as_rows():
    succeed(2, "sparse")


def test_master_gradients_are_averaged_in_float32():
    succeed(2, "master_grad")


def test_a_killed_job_resumes(alone, tmp_path):
    assert run(command(2, "train", tmp_path, 3)).returncode
    assert np.load(tmp_path / "state.npz")["steps"] == 3
    succeed(2, "train", tmp_path)
    assert_trained_like(alone, tmp_path)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("how", "report"),
    [
        ("raise", ["Rank 1 of 2 failed", "KeyError: 'the cause'"]),
        ("kill", ["Rank 1 of 2 was killed by SIGKILL"]),
        ("exit", ["rank 1 has exited without taking part"]),
    ],
)
def test_one_rank_ends_the_job(how, report, tmp_path):
    done = run(command(2, "fail", how, tmp_path))
    assert done.returncode
    assert all(text in done.stderr for text in report), done.stderr
    pids, deadline = [file.name for file in tmp_path.iterdir()], time.monotonic() + 10
    # The launcher signals the ranks, and does not wait for them.
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert list(map(is_running, pids)) == [False, False]


def test_a_failing_exit_ends_ranks_that_are_in_no_collective(tmp_path):
    done = run(command(2, "quits", tmp_path))
    assert (bool(done.returncode), list(tmp_path.iterdir())) == (True, [])
    assert "Rank 1 of 2 exited with 3" in done.stderr


@pytest.mark.parametrize("name", ["extremes", "in_pieces", "replaces_a_layer"])
def test_ranks_agree(name):
    succeed(2, name)


def test_slurms_tasks_are_a_job_only_if_they_join_one():
    code = (
        "import sys; sys.modules['mpi4py'] = None; from sampan import distributed as d;"
        "print(d.get_rank(), d.get_world_size()); d.%s()"
    )
    task = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "4", "PMI_RANK": "1", "PMI_SIZE": "4"}
    alone = run([sys.executable, "-c", code % "barrier"], **task)
    assert (alone.stdout, alone.returncode) == ("0 1\n", 0)
    assert "needs MPI" in run([sys.executable, "-c", code % "init_parallel_env"], **task).stderr


def test_plain_mpiexec_starts_a_job_whose_ranks_divide_the_cores():
    done = run([MPIEXEC, "-n", "2", sys.executable, PROGRAMS, "threads"], OMP_NUM_THREADS="")
    assert done.returncode == 0, done.stderr


def test_spawn():
    succeed(1, "spawning")


def test_without_mpi_one_process_works_and_more_name_the_extra():
    code = (
        "import sys; sys.modules['mpi4py'] = None; from sampan import distributed as d; d.barrier()"
    )
    assert run([sys.executable, "-c", code]).returncode == 0
    assert "`distributed` extra" in run([sys.executable, "-c", code], PMI_SIZE="2").stderr


# Both namespaces are new, and are joined only to each other. The launcher runs in the first, and
# reaches the second through a stand-in for ssh.
TWO_MACHINES = r"""
set -e
unshare --net sleep 100 & other=$!
trap 'kill $other' EXIT
while [ "$(readlink /proc/$other/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.05; done
there="nsenter --target $other --net"
ip link add near type veth peer name far netns $other
ip address add 10.0.0.1/24 dev near; ip link set near up; ip link set lo up
$there sh -c 'ip address add 10.0.0.2/24 dev far; ip link set far up; ip link set lo up'
# The kernel takes up to a second to report a link as running, and until then MPI picks loopback.
until ip link show near | grep -q 'state UP' && $there ip link show far | grep -q 'state UP'; do
    sleep 0.05
done
cat > "$1/ssh" <<END
#!/bin/sh
while [ "\$1" != 10.0.0.2 ]; do shift; done; shift
exec $there sh -c "\$*"
END
chmod +x "$1/ssh"
# MPI would notice that both are one machine, and pass the data through shared memory.
export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp
HYDRA_LAUNCHER=ssh HYDRA_LAUNCHER_EXEC="$1/ssh" HYDRA_IFACE=near \
    "$2" -m sampan.distributed.launch --ips 10.0.0.1,10.0.0.2 "$3" train "$1"
grep near /proc/net/dev | awk '{print $2}'
"""


def test_a_job_crosses_two_network_namespaces(alone, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net"]
    probe = [*isolated, "ip", "link", "add", "near", "type", "veth", "peer", "name", "far"]
    if not (shutil.which("ip") and shutil.which("unshare")) or subprocess.run(probe).returncode:
        pytest.skip("This needs iproute2, and the right to make network namespaces.")
    done = run([*isolated, "sh", "-c", TWO_MACHINES, "-", tmp_path, sys.executable, PROGRAMS])
    assert done.returncode == 0, done.stderr + done.stdout
    assert_trained_like(alone, tmp_path)
    # Each of the six steps sends a gradient for each of about 400 parameters over the link.
    # The launcher's own messages come to about 10 kB.
    assert int(done.stdout.split()[-1]) > 15_000 + 6 * 400 * 4

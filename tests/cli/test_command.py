import os
import random
import re
import signal
import subprocess
import sys

import pytest

from sampan import kernels
from sampan.cli import main
from sampan.cli.demo import run as _demo

COMMAND = [sys.executable, "-m", "sampan.cli"]


def story(sentences):
    rng = random.Random(0)
    parts = [
        ["The boat", "A river", "Our café"],
        ["drifts past", "waits for"],
        ["dawn", "the mill"],
    ]
    return "".join(" ".join(map(rng.choice, parts)) + ".\n" for _ in range(sentences))


@pytest.fixture
def demo(tmp_path, capsys):
    """Run the demo briefly on some bytes, and return what it prints, less the time."""

    def run(data, *options):
        (tmp_path / "text").write_bytes(data)
        assert main(["demo", str(tmp_path / "text"), "--steps", "12", *options]) == 0
        return re.sub(r" in [\d.]+ s", "", capsys.readouterr().out)

    return run


def scores(output):
    return [
        float(re.search(rf"  {name} +(\S+)\n", output)[1]) for name in ["LSTM", "unigram baseline"]
    ]


def test_the_model_beats_the_baseline_and_continues_a_prompt(demo):
    output = demo(story(200).encode(), "--steps", "30", "--prompt", "A river", "--words", "5")
    model, baseline = scores(output)
    assert model < baseline / 3
    assert re.search(r"Sample:\n  A river (drifts past|waits for) ", output)


def test_the_seed_alone_decides_the_result(demo):
    clean = demo(story(50).encode())
    assert demo(story(50).replace("\n", "\r\n").encode("utf-8-sig")) == clean
    assert demo(story(50).encode(), "--seed", "1") != clean


def test_training_stops_before_noise_is_learned_by_heart(demo):
    output = demo(" ".join(random.Random(0).choices("abcdefgh", k=400)).encode(), "--steps", "999")
    model, baseline = scores(output)
    assert "stopped improving" in output
    assert model < 1.2 * baseline


def test_a_long_text_is_cut_and_says_so(demo, monkeypatch):
    monkeypatch.setattr(_demo, "_MAX_WORDS", 250)
    assert "only the first 250 words" in demo(story(99).encode(), "--steps", "1")


def test_the_default_text_is_pythons_manual(capsys):
    assert main(["demo", "--steps", "1", "--words", "3"]) == 0
    assert "Python's reference manual" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "Is a directory"),
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(b"\xef\xbb\xbf \r\n"), "is empty"),
        (lambda path: path.write_bytes(b"\x89PNG\r\n\x1a\n"), "is binary"),
        (lambda path: path.write_bytes(bytes(5000)), "is binary"),
        (lambda path: path.write_text("Only four words here"), "too short.*found 4"),
        (lambda path: path.write_text(" ".join(map(str, range(999)))), "no pattern"),
    ],
)
def test_an_unusable_file_gets_one_line(tmp_path, capsys, make, message):
    make(tmp_path / "my\ntext")
    assert main(["demo", str(tmp_path / "my\ntext")]) == 1
    output, errors = capsys.readouterr()
    assert not output
    assert re.fullmatch(rf"sampan: .*text'.*{message}.*\n", errors)


def test_a_bad_count_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["demo", "--steps", "0"])
    assert "--steps: '0' is not a whole number from 1" in capsys.readouterr().err


def test_ctrl_c_ends_the_demo_cleanly():
    with subprocess.Popen(
        [*COMMAND, "demo"],
        stderr=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        # A shell makes its background jobs ignore the signal, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(line.startswith(b"Device") for line in process.stdout)
        process.send_signal(signal.SIGINT)
        errors = process.stderr.read()
    assert process.returncode == 130
    assert errors.strip() == b"sampan: interrupted."


def test_the_demo_shows_progress_only_on_a_terminal(tmp_path, capsys, terminal):
    (tmp_path / "text").write_text(story(100), encoding="utf-8")
    arguments = ["demo", str(tmp_path / "text"), "--steps", "2"]
    assert main(arguments) == 0
    assert capsys.readouterr().err == ""
    screen = terminal()
    assert main(arguments) == 0
    assert "Training" in screen.getvalue()


def test_info_shows_the_machine_and_warns_of_real_paddle(tmp_path):
    (tmp_path / "paddlepaddle-3.3.1.dist-info").mkdir()
    (tmp_path / "paddlepaddle-3.3.1.dist-info/METADATA").write_text(
        "Name: paddlepaddle\nVersion: 3.3.1\n"
    )
    environment = {**os.environ, "OMP_NUM_THREADS": "3"}
    output = subprocess.check_output([*COMMAND, "info"], cwd=tmp_path, env=environment, text=True)
    assert re.search(rf"Instruction set: +{kernels.instruction_set()}", output)
    assert re.search(r"Threads: +3\nDevices: +cpu", output)
    assert "paddlepaddle 3.3.1 is installed here too" in output

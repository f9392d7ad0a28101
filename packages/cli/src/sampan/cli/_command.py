"""Parses the command line, and turns failures into one line and an exit status."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence

from sampan.cli.demo.reading import TextError

# A shell reports death by a signal as 128 plus its number.
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**31:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least} to {2**31 - 1}"
            )
        return int(text)

    return parse


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sampan", description="Sampan runs PaddlePaddle programs on a small, fast core."
    )
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    demo = commands.add_parser(
        "demo",
        help="train a language model on a text, in under a minute",
        description="Train a word-level LSTM language model on a text, score it on passages that "
        "it has not seen, and let it write.",
    )
    demo.add_argument(
        "text_file",
        nargs="?",
        metavar="TEXT_FILE",
        help="plain text in any language (default: Python's own reference manual)",
    )
    demo.add_argument("--prompt", default="", metavar="TEXT", help="how the sample starts")
    for flag, least, default, purpose in [
        ("--words", 1, 80, "length of the sample"),
        ("--steps", 1, 500, "most training steps"),
        ("--seconds", 1, 40, "most training time"),
        ("--seed", 0, 0, "seed of the random numbers"),
    ]:
        demo.add_argument(
            flag,
            type=_at_least(least),
            default=default,
            metavar="N",
            help=f"{purpose} (default: {default})",
        )
    demo.add_argument(
        "--encoding",
        metavar="NAME",
        help="the file's encoding, such as gbk or utf-16 (default: utf-8)",
    )
    demo.add_argument("--save", metavar="FILE", help="write a checkpoint, also while training")
    demo.add_argument("--resume", metavar="FILE", help="go on from a checkpoint of the same text")
    check = commands.add_parser(
        "check",
        help="list what a program or a model uses that Sampan does not offer",
        description="Read Python source, notebooks and saved models without running them, and list "
        "each Paddle name or op that they use and Sampan does not offer.",
    )
    check.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder or a model")
    inspect = commands.add_parser(
        "inspect", help="list a file's tensors, or a program's inputs and ops"
    )
    inspect.add_argument("file", metavar="FILE", help="a checkpoint, a program or a model's folder")
    convert = commands.add_parser(
        "convert",
        help="turn .json into .pdmodel, .pdparams into .safetensors, each back, or to .onnx",
        description="Rewrite a model or its weights in the format that the suffix of TARGET names.",
    )
    convert.add_argument("source", metavar="SOURCE")
    convert.add_argument("target", metavar="TARGET")
    convert.add_argument(
        "--opset", type=_at_least(1), metavar="N", help="the ONNX opset to aim for (default: 17)"
    )
    convert.add_argument(
        "--params", metavar="FILE", help="for ONNX: the weights, if their file has its own name"
    )
    quantize = commands.add_parser(
        "quantize",
        help="make a smaller and faster int8 copy of a saved model",
        description="Calibrate a model on samples, save it in int8, and report the error. Layers "
        "that are too sensitive, or would be no faster, still compute in float.",
    )
    quantize.add_argument("source", metavar="MODEL", help="a program file, a prefix or a folder")
    quantize.add_argument("target", metavar="OUT", help="the .pdmodel or .json file to write")
    quantize.add_argument(
        "--samples",
        required=True,
        metavar="DATA.npz",
        help="an array for each input, by name, with real samples along the first axis",
    )
    quantize.add_argument(
        "--max-error",
        type=float,
        default=argparse.SUPPRESS,
        metavar="E",
        help="the largest relative RMS error of an output on the samples (default: 0.05)",
    )
    commands.add_parser("info", help="show versions, instruction set, threads and devices")
    return parser


def _run(argv: Sequence[str] | None) -> int:
    parser = _parser()
    options = vars(parser.parse_args(argv))
    # Importing late keeps --help quick, and lets Ctrl-C be handled from the start.
    match command := options.pop("command"):
        case "demo":
            from sampan.cli.demo.run import run_demo

            run_demo(**options)
        case "inspect" | "convert":
            from sampan.cli import _files

            getattr(_files, command)(**options)
        case "quantize":
            from sampan.inference import quantize_model

            print(quantize_model(**options))
        case "check":
            from sampan.cli.check.report import check

            return check(**options)
        case "info":
            from sampan.cli._info import show_info

            show_info()
        case _:
            parser.print_help()
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with ``argv``, or the process's arguments, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The sample may be in a script that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        return _run(argv)
    except KeyboardInterrupt:
        print("sampan: interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more on exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except (TextError, ModuleNotFoundError, NotImplementedError, OSError, ValueError) as error:
        print(f"sampan: {error}", file=sys.stderr)
        return 1

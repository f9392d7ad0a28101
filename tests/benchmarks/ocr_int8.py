"""Quantizes PP-OCRv4 on rendered pages, and compares what it and float32 read on other pages.

It needs rapidocr-paddle, which holds the models, and matplotlib, for its fonts. The other pages
have other text, and some have fonts, sizes and colors that the samples lack.
"""

import difflib
import tempfile
import textwrap
from pathlib import Path
from pydoc_data.topics import topics

import matplotlib
import numpy as np
import rapidocr_paddle
from PIL import Image, ImageDraw, ImageFont

from sampan.inference import quantize_model

FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
SEEN = ["DejaVuSans", "DejaVuSerif", "DejaVuSansMono", "DejaVuSans-Bold"]
UNSEEN = ["STIXGeneral", "DejaVuSerif-Italic", "STIXGeneralBol"]
COLORS = [("white", "black"), ("ivory", "navy"), ("lightgray", "dimgray"), ("black", "white")]
SIDE = 736
SAMPLED_LINES = 32


def page(topic, font, size, colors):
    paper, ink = colors
    image = Image.new("RGB", (SIDE, SIDE), paper)
    draw, font = ImageDraw.Draw(image), ImageFont.truetype(FONTS / f"{font}.ttf", size)
    words = [word for word in topics[topic].split() if word.isascii() and word[0].isalnum()]
    lines = textwrap.wrap(" ".join(words), int(1.4 * SIDE / size))
    for top, line in zip(range(size, SIDE - 2 * size, 3 * size), lines, strict=False):
        draw.text((size, top), line, ink, font)
    return np.array(image)


def record(owner, name):
    """Return a list that gets the inputs of a model's calls."""
    inputs, model = [], getattr(owner, name)
    setattr(owner, name, lambda x: inputs.append(x) or model(x))
    return inputs


def read(engine, image):
    return "".join(text for _, text, _ in engine(image, use_cls=False)[0] or []).replace(" ", "")


def main():
    names = sorted(name for name, text in topics.items() if len(text) > 1500)
    engine = rapidocr_paddle.RapidOCR()
    pages, batches = record(engine.text_det, "infer"), record(engine.text_rec, "session")
    for at in range(8):
        read(engine, page(names[at], SEEN[at % 4], 18 + 2 * at, COLORS[at // 4]))
    lines = [line for batch in batches for line in batch]
    width = min(line.shape[-1] for line in lines)
    lines = [line[..., :width] for line in lines[:: len(lines) // SAMPLED_LINES]]
    samples = {"det": np.concatenate(pages), "rec": np.stack(lines)}

    with tempfile.TemporaryDirectory() as folder:
        for kind, x in samples.items():
            (source,) = Path(rapidocr_paddle.__file__).parent.glob(f"models/*_{kind}_infer")
            print(quantize_model(source, Path(folder, kind, "inference.pdmodel"), {"x": x}))
        quantized = rapidocr_paddle.RapidOCR(
            **{f"{kind}_model_path": f"{folder}/{kind}" for kind in samples}
        )
    same = total = 0
    for at in range(14):
        image = page(names[8 + at], (SEEN + UNSEEN)[at % 7], 15 + 3 * at // 2, COLORS[at % 4])
        wanted, found = read(engine, image), read(quantized, image)
        blocks = difflib.SequenceMatcher(None, wanted, found, False).get_matching_blocks()
        same, total = same + sum(block.size for block in blocks), total + len(wanted)
    print(f"int8 reads {same:,} of the {total:,} characters that float32 does: {same / total:.2%}")


if __name__ == "__main__":
    main()

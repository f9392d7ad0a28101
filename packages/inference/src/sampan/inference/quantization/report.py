"""What quantizing a model did."""

from __future__ import annotations

import collections
import dataclasses

_WORST = 5


@dataclasses.dataclass(frozen=True)
class LayerReport:
    """One layer, by the name of its weight."""

    name: str
    op: str
    precision: str
    """One of "int8", "int8 weights", "int16" and "float"."""
    error: float
    """The error of the outputs when it alone is quantized so."""
    refused_error: float | None
    """If it is too sensitive, the error that quantizing it fully would have caused."""


@dataclasses.dataclass(frozen=True)
class Report:
    """Errors are root-mean-square, relative to the float model's outputs on the samples."""

    error: float
    layers: list[LayerReport]
    source_bytes: int
    target_bytes: int

    def __str__(self) -> str:
        counts = collections.Counter(layer.precision for layer in self.layers)
        sensitive = [(each.refused_error, each) for each in self.layers if each.refused_error]
        no_faster = len(self.layers) - counts["int8"] - len(sensitive)
        wide = f"{counts['int16']} in int16, " * bool(counts["int16"])
        lines = [
            f"Layers: {counts['int8']} in int8, {wide}{counts['int8 weights']} with int8 weights "
            f"only, {counts['float']} in float.",
            f"Computed in float: {len(sensitive) - counts['int16']} too sensitive, "
            f"{no_faster} no faster in int8.",
            f"Size: {self.source_bytes:,} bytes to {self.target_bytes:,} "
            f"({self.target_bytes / self.source_bytes:.0%}).",
            f"Error of the outputs on the samples: {self.error:.2%}.",
        ]
        for title, rows in [
            ("Most of the error comes from", [(x.error, x) for x in self.layers if x.error]),
            ("The most sensitive, with the error that each was spared", sensitive),
        ]:
            lines += [f"{title}:"] * bool(rows)
            for error, layer in sorted(rows, key=lambda row: -row[0])[:_WORST]:
                lines.append(f"  {error:7.2%}  {layer.name} ({layer.op}, {layer.precision})")
        return "\n".join(lines)

"""Layers that resize the spatial axes."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.arguments import IntsLike
from sampan.core.functional.resampling import ScaleLike, interpolate
from sampan.nn._layer import Layer

__all__ = ["Upsample", "UpsamplingBilinear2D", "UpsamplingNearest2D"]


class Upsample(Layer):
    """Resizes its input. `interpolate` describes the settings."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: ScaleLike | None = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.align_mode = align_corners, align_mode
        self.data_format, self.recompute_scale_factor = data_format, recompute_scale_factor

    def forward(self, x: Tensor) -> Tensor:
        """Return ``x`` resized."""
        return interpolate(
            x,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.align_mode,
            self.data_format,
            self.recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        """Return the target and the mode."""
        target = f"scale_factor={self.scale_factor}" if self.size is None else f"size={self.size}"
        return f"{target}, mode={self.mode}"


class UpsamplingNearest2D(Upsample):
    """Resizes images by repeating or skipping pixels."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: ScaleLike | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, data_format=data_format)


class UpsamplingBilinear2D(Upsample):
    """Resizes images bilinearly, with the corners aligned."""

    def __init__(
        self,
        size: IntsLike | None = None,
        scale_factor: ScaleLike | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", True, data_format=data_format)

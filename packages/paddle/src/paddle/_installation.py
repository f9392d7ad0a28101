"""Refuses to import from a folder that also holds PaddlePaddle, whose files mix with these."""

import os


def _check(package_folder: str) -> None:
    site = os.path.dirname(package_folder)
    for entry in os.listdir(site) if os.path.isdir(site) else ():
        is_paddle = entry.lower().startswith("paddlepaddle") and entry.endswith(".dist-info")
        # Sampan's own distribution of that name holds no code.
        if is_paddle and "+sampan" not in entry:
            distribution = entry.partition("-")[0].replace("_", "-")
            raise ImportError(
                f"Sampan and PaddlePaddle ({distribution}) are both installed in {site}, and both "
                f"own the package 'paddle'. Run 'pip uninstall {distribution}' and reinstall "
                "Sampan with --force-reinstall, or give each an environment of its own."
            )


_check(os.path.dirname(__file__))

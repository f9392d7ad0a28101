"""Divides files among ranks."""

from collections.abc import Sequence

from sampan.core.ranks import launched_rank

__all__ = ["get_file_shard"]


def get_file_shard(files: Sequence[str]) -> list[str]:
    """Return this rank's run of ``files``. The first ranks get any that are left over."""
    rank, count = launched_rank()
    share, rest = divmod(len(files), count)
    return list(files[rank * share + min(rank, rest) :][: share + (rank < rest)])

"""What a process does in a job."""

__all__ = ["PaddleCloudRoleMaker"]


class PaddleCloudRoleMaker:
    """Says which mode `fleet.init` starts."""

    def __init__(self, is_collective: bool = False) -> None:
        self._is_collective = is_collective

"""Runs the command as ``python -m sampan.cli``."""

from sampan.cli import main

raise SystemExit(main())

"""`python -m minigcn` is the `minigcn` command."""

from minigcn.cli import main

raise SystemExit(main())

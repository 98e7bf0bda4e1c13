"""One module to a command, or to a few that belong together. Each lists them as `COMMANDS`.

All are imported to build `--help`, so each imports what is slow inside its functions.
"""

"""Installs conda packages. Arguments: CHANNEL PREFIX CACHE PACKAGE..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(channel: str, prefix: str, cache: str, *packages: str) -> None:
    records = await solve(
        [channel],
        packages,
        gateway=Gateway(cache_dir=Path(cache, "index")),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=Path(cache, "pkgs"), show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# The library's threads can crash an interpreter that is shutting down.
os._exit(0)

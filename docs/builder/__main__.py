"""Build the manual. A broken link, or a page that the menu lacks, is an error."""

import argparse
from pathlib import Path

from docs.builder.pages import ROOT, gathered
from docs.builder.site import build


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "build", help="where to put manual/")
    folder = parser.parse_args().folder
    print(build(gathered(executed=folder / "notebooks"), folder))


if __name__ == "__main__":
    main()

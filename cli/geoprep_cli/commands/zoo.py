from typing import Annotated

from typer import Argument

import geoprep_models
from geoprep_cli import options
from geoprep_cli.printing import show


def zoo(recipe: Annotated[str | None, Argument()] = None, json: options.Json = False) -> None:
    """List the recipes, or print one as YAML to edit."""
    content = geoprep_models.zoo(recipe)
    if recipe is None or json:
        show("zoo", content, json)
    else:
        import yaml

        print(yaml.safe_dump(content, sort_keys=False, width=120), end="")

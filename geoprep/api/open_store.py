"""`geoprep.open_store`."""

from geoprep.runtime.arguments import PathLike
from geoprep.store.reader import Store


def open_store(path: PathLike) -> Store:
    """Open a complete store; an incomplete one, or one of a newer format, is refused.

    Args:
        path: The store's folder or URL.

    Returns:
        The store, of which nothing but the metadata has been read.

    Examples:
        >>> geoprep.open_store("reef.zarr").header.cell_metres
        (2.0, 2.0)
    """
    return Store(path)

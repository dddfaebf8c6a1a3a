from .api.align import align as align
from .api.assess import assess as assess
from .api.calibrate import calibrate as calibrate
from .api.defisheye import defisheye as defisheye
from .api.export import export as export
from .api.images import images as images
from .api.info import info as info
from .api.open_store import open_store as open_store
from .api.patches import patches as patches
from .api.plan import plan as plan
from .api.report import report as report
from .api.sample import sample as sample
from .api.split import split as split
from .api.terrain import terrain as terrain
from .api.tiles import tiles as tiles
from .results.map import Map as Map
from .runtime.errors import GeoprepError as GeoprepError
from .runtime.sizes import Size as Size
from .store.reader import Store as Store

__version__: str

from .api.align import align as align
from .api.calibrate import calibrate as calibrate
from .api.defisheye import defisheye as defisheye
from .api.export import export as export
from .api.images import images as images
from .api.info import info as info
from .api.patches import patches as patches
from .api.plan import plan as plan
from .api.terrain import terrain as terrain
from .api.tiles import tiles as tiles
from .reports.page import report as report
from .runtime.errors import GeoprepError as GeoprepError
from .splits.splitting import split as split
from .store.reader import Store as Store
from .store.reader import open_store as open_store

__version__: str

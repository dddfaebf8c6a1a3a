from .aligning import align as align
from .describe import info as info
from .errors import GeoprepError as GeoprepError
from .exporting import export as export
from .imagery.calibrating import calibrate as calibrate
from .imagery.straightening import defisheye as defisheye
from .imaging import images as images
from .patching import patches as patches
from .planning.planner import plan as plan
from .relief import terrain as terrain
from .reports.page import report as report
from .splits.splitting import split as split
from .store.reader import Store as Store
from .store.reader import open_store as open_store
from .tiling import tiles as tiles

__version__: str

from .batch import run_jobs as run_jobs
from .notebooks import choose as choose
from .notebooks import copy_bundled as copy_bundled
from .planning import Profile as Profile
from .planning import load_profile as load_profile
from .planning import plan as plan
from .planning import sweep as sweep
from .workers import on_cluster as on_cluster

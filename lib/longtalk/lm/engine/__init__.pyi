from . import devices as devices
from . import generation as generation
from . import kernels as kernels
from . import scorer as scorer
from . import weights as weights

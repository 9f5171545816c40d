# expect: exit-status
"""Only a run that goes through atexit fails."""

import atexit
import os

atexit.register(os._exit, 3)

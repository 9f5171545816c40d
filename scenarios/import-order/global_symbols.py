"""Load an extension with RTLD_GLOBAL, as a framework does so that its plugins can find its symbols."""

import importlib
import os
import sys

_flags = sys.getdlopenflags()
sys.setdlopenflags(_flags | os.RTLD_GLOBAL)
try:
    description: str = importlib.import_module("_global_symbols").description
finally:
    sys.setdlopenflags(_flags)

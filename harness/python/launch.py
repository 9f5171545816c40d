"""What the supervisor has an interpreter run: launch.py MODE ARGUMENT...

This module becomes the program's __main__, so it keeps nothing.
"""

import sys

_wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
sys.path.insert(0, __file__.rpartition("/")[0])
__import__("gilstress.runner").runner.main(_wrote_bytecode)

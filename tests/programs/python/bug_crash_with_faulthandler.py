# expect: crash
# summary: SIGSEGV
# mentions: string_at
# unstressed: yes
"""faulthandler has a handler and a signal stack of its own, as it has under pytest."""

import ctypes
import faulthandler

faulthandler.enable()
ctypes.string_at(8)

import sys

import atheris


@atheris.instrument_func
def TestOneInput(data):
    if data[:11] == b"open sesame":
        raise ValueError(data)


atheris.Setup(sys.argv, TestOneInput)
atheris.Fuzz()

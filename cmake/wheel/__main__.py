"""The gilstress command of a wheel: tells the supervisor which environment it is in, and becomes it."""

import os
import signal
import sys


def main() -> None:
    supervisor = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_native", "bin", "gilstress")
    os.environ["GILSTRESS_WHEEL_PYTHON"] = sys.executable
    os.environ["GILSTRESS_COMMAND"] = supervisor if __name__ == "__main__" else sys.argv[0]
    # Python ignores these, and the program under test would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(supervisor, [supervisor, *sys.argv[1:]])
    except OSError as error:
        print(f"gilstress: cannot start {supervisor}: {error.strerror}", file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()

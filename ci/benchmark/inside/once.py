"""One run, and the exit of the process."""

import subject

program = subject.load()
if subject.STRATEGY == "knobs":
    subject.turn_knobs()
program.main()

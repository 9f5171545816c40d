"""Run after run in one process, with the knobs turned."""

import subject
from models import forget_first_use

program, count = subject.load(), subject.run_counter()
subject.turn_knobs()
while True:
    program.main()
    count()
    forget_first_use(program)

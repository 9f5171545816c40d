# expect: clean
# interpreters: free-threaded
# runs: 6
"""All six ids of sys.monitoring are the program's, and the standard tools work."""

import cProfile
import io
import pdb
import sys

monitoring = sys.monitoring
LINE = monitoring.events.LINE


def two_lines() -> int:
    value = 1
    return value


assert [monitoring.get_tool(tool) for tool in range(6)] == [None] * 6
assert [monitoring.get_events(tool) for tool in range(6)] == [0] * 6
seen = []
for tool in range(6):
    assert monitoring.register_callback(tool, LINE, lambda code, line, tool=tool: seen.append(tool)) is None
    monitoring.use_tool_id(tool, "mine")
    monitoring.set_local_events(tool, two_lines.__code__, LINE)
two_lines()
assert sorted(seen) == sorted(2 * list(range(6)))
for tool in range(6):
    monitoring.set_local_events(tool, two_lines.__code__, 0)
    monitoring.free_tool_id(tool)

with cProfile.Profile() as profile:
    two_lines()
assert two_lines.__code__ in [entry.code for entry in profile.getstats()]

screen = io.StringIO()
pdb.Pdb(stdin=io.StringIO("next\ncontinue\n"), stdout=screen, nosigint=True, readrc=False).runcall(two_lines)
assert "-> return value" in screen.getvalue()

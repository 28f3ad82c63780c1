from mock_computer.api.access import EITHER
from mock_computer.web.routing import Routes

# To write: `exec` and `terminal.recreate`. The session is `call.agent_session`; a fault that cut the
# stream sets `call.cut_by_fault`; set `call.interrupted` when the server ends the stream early.
routes = Routes("/sessions/{name}", EITHER)

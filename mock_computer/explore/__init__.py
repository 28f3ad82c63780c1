"""`mock-computer explore`: disturb a command's run, and judge the cost from the server's side."""

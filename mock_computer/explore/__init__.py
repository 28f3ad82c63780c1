"""`mock-computer explore`: injects failures into a command's runs, and judges what they cost."""

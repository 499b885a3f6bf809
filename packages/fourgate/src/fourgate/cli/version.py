# The build reads this line. Asking importlib.metadata instead would slow every guard's start.
VERSION = "0.4.0+src"

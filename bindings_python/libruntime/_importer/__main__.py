"""python __main__.py SOURCE NAME SECONDS

Writes SOURCE (a path, or - for standard input) as linalg bytecode to standard output. On failure,
standard error has the message, which calls the source NAME, and the exit status has the code.
"""

import os
import sys

if __name__ == "__main__" and not __package__:
    # Become a package without libruntime around it, whose extension may be for another Python.
    _folder = os.path.dirname(os.path.realpath(__file__))
    sys.path = [path for path in sys.path if path != _folder] + [os.path.dirname(_folder)]
    __import__(f"{os.path.basename(_folder)}.command", fromlist=["main"]).main(*sys.argv[1:])

"""What a runner gives to the interpreter. Its own copy of the package wins over any installed one,
since the two must speak the same messages."""

import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 9):
        sys.exit("Jobmill needs Python 3.9 or later, and " + sys.executable + " is older")
    here = os.path.dirname(os.path.realpath(__file__))
    if sys.path[0] == here:
        del sys.path[0]
    sys.path.insert(0, os.path.dirname(os.path.dirname(here)))
    import jobmill  # noqa: F401

    sys.path.append(sys.path.pop(0))  # for the processes that multiprocessing spawns
    if sys.argv[1] == "--try":
        from jobmill._worker.trying import main
    else:
        from jobmill._worker.serving import main
    main(sys.argv[2:])

"""Runs installed commands in forks of one process that has spent the seconds of importing torch and fairseq.

It reads one request to a line, and answers with the exit code. The plugin is not imported: each command loads it.
"""

import atexit
import gc
import json
import logging
import os
import signal
import sys
from importlib.metadata import entry_points

TIMEOUT = 600


def serve():
    """Returns in each fork, with its request."""
    import fairseq  # noqa: F401
    import torch._dynamo  # noqa: F401

    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    os._exit(0)


def exit_code(main):
    """Ends as the interpreter would."""
    try:
        main()
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    return 1


if __name__ == "__main__":
    request = serve()
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(os.open(os.path.join(request["streams"], name), os.O_RDWR | os.O_CREAT), number)
    os.chdir(request["cwd"])
    signal.alarm(TIMEOUT)
    logging.root.handlers.clear()  # as before fairseq is imported
    logging.root.setLevel(logging.WARNING)
    sys.argv = request["words"]
    (command,) = entry_points(group="console_scripts", name=sys.argv[0])
    code = exit_code(lambda: sys.exit(command.load()()))
    atexit.unregister(gc.unfreeze)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(code)  # taking the interpreter apart would cost another second

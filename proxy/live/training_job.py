"""The trainer's process: settings come on standard input, and a report leaves on standard output."""

import json
import os
import sys

if __name__ == "__main__":
    # Before the imports, which are most of the work on a small site.
    os.nice(15)

    from ...config.errors import UserError
    from ...config.settings import Settings
    from ...config.state import StateFolder
    from ...model.training import retrain

    settings = Settings.model_validate_json(sys.stdin.buffer.read())
    try:
        print(json.dumps(retrain(StateFolder(settings.state), settings)._asdict()))
    except (UserError, OSError) as error:
        sys.exit(str(error))

"""The trainer's process: settings come on standard input, and a report leaves on standard output."""

import json
import sys

from ....config.errors import UserError
from ....config.settings import Settings
from ....config.state import StateFolder
from ....model.training import retrain

if __name__ == "__main__":
    settings = Settings.model_validate_json(sys.stdin.buffer.read())
    try:
        print(json.dumps(retrain(StateFolder(settings.state), settings)._asdict()))
    except (UserError, OSError) as error:
        sys.exit(str(error))

"""The crawler report's process: settings come on standard input, and the report leaves on standard output."""

import json
import sys
import time

from ....config.errors import UserError
from ....config.settings import Settings
from ....model.crawlers.sources import count_own_logs

if __name__ == "__main__":
    settings = Settings.model_validate_json(sys.stdin.buffer.read())
    try:
        print(json.dumps(count_own_logs(settings, time.time)))
    except (UserError, OSError) as error:
        sys.exit(str(error))

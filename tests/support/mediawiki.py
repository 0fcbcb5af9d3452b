"""Debian's MediaWiki on a private Apache, with SQLite."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .needs import ROOT, absent, program
from .proxy import free_port
from .wordpress import apache

PACKAGE = Path("/usr/share/mediawiki")
PASSWORD = "only for this test"
PREFIX = "allotment"  # of its cookies

_ENTRY = "<?php define('MW_CONFIG_FILE', '{settings}'); chdir('{package}'); require '{package}/{name}';"
_QUIET = "$wgPingback = false; $wgEnableEmail = false; $wgJobRunRate = 0; $wgUseInstantCommons = false;\n"


class MediaWiki:
    def __init__(self, folder):
        self.folder, self.port, self.public_port = folder, free_port(), free_port()
        self.origin_url = f"http://127.0.0.1:{self.port}"
        self.url = f"http://127.0.0.1:{self.public_port}"
        self.settings = folder / "LocalSettings.php"

    def install(self):
        options = {
            "dbtype": "sqlite",
            "dbpath": self.folder / "data",
            "dbname": PREFIX,
            "confpath": self.folder,
            "server": self.url,
            "scriptpath": "",
            "skins": "Vector",
            "pass": PASSWORD,
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        command = [program("php"), PACKAGE / "maintenance/install.php", *flags, "Allotment", "Editor"]
        environment = os.environ | {"MW_CONFIG_FILE": str(self.settings)}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stdout + done.stderr
        (self.folder / "site").mkdir()
        for name in ("index.php", "api.php"):
            entry = _ENTRY.format(settings=self.settings, package=PACKAGE, name=name)
            (self.folder / "site" / name).write_text(entry)
        # The package's own cache folder is shared by every wiki on the machine.
        self.add_settings(f"{_QUIET}$wgCacheDirectory = '{self.folder}/data';")
        if os.geteuid() == 0:
            for path in (self.folder, *self.folder.rglob("*")):
                shutil.chown(path, "www-data")

    def add_settings(self, php):
        self.settings.write_text(f"{self.settings.read_text()}\n{php}\n")

    def follow_the_recipe(self):
        """Adds the recipe's own lines, so that the page and the test cannot drift apart."""
        php = re.search(r"```php\n(\$wgUseCdn.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)[1]
        self.add_settings(re.sub(r"127\.0\.0\.1:8080|example\.org", f"127.0.0.1:{self.public_port}", php))


@contextmanager
def mediawiki():
    """A new wiki as its installer leaves it, whose public address is `url`. Its one user is "Editor"."""
    if not PACKAGE.exists():
        absent("Debian's mediawiki package is not installed")
    # pytest's own folders are closed to Apache's user.
    with tempfile.TemporaryDirectory(prefix="mediawiki") as folder:
        wiki = MediaWiki(Path(folder))
        wiki.install()
        with apache(wiki.folder, wiki.port):
            yield wiki

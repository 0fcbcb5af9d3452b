"""Real nginx and Apache, serving a folder of files with their usual settings."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from .needs import program
from .proxy import PATIENCE, free_port, until

_NGINX = """
daemon off;
pid nginx.pid;
events {{}}
http {{
    include /etc/nginx/mime.types;
    sendfile on;
    gzip on;
    access_log access.log;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{ listen 127.0.0.1:{port}; root html; {directives} }}
}}
"""
_APACHE_MODULES = ("mpm_event", "authz_core", "mime", "dir", "filter", "deflate")
_APACHE = """
ServerName localhost
Listen 127.0.0.1:{port}
User www-data
Group www-data
PidFile apache.pid
ErrorLog error.log
CustomLog access.log "%h %l %u %t \\"%r\\" %>s %b \\"%{{Referer}}i\\" \\"%{{User-Agent}}i\\""
TypesConfig /etc/mime.types
DocumentRoot html
AddOutputFilterByType DEFLATE text/html
"""


class WebServer:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "access.log"

    def publish(self, files, age):
        """`files` maps paths to text. They were last modified `age` seconds ago."""
        for path, text in files.items():
            file = self.folder / "html" / (path + "index.html" * path.endswith("/")).lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            os.utime(file, (time.time() - age,) * 2)

    def accepts(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def nginx(directives=""):
    with _server() as server:
        (server.folder / "nginx.conf").write_text(_NGINX.format(port=server.port, directives=directives))
        with _running(server, program("nginx"), "-p", server.folder, "-c", "nginx.conf", "-e", "error.log"):
            yield server


@contextmanager
def apache(*more_modules, directives=""):
    with _server() as server:
        names = (*_APACHE_MODULES, *more_modules)
        modules = [f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so" for name in names]
        text = "\n".join(modules) + _APACHE.format(port=server.port) + directives
        (server.folder / "apache.conf").write_text(text)
        with _running(server, program("apache2"), "-d", server.folder, "-f", "apache.conf", "-DFOREGROUND"):
            yield server


@contextmanager
def _server():
    # Started by root, both servers read files as another user, who may not enter pytest's folders.
    with TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "html").mkdir()
        yield WebServer(folder)


@contextmanager
def _running(server, *command):
    # Apache signals its whole process group when it stops.
    process = subprocess.Popen(command, start_new_session=True)
    try:
        until(lambda: process.poll() is not None or server.accepts())
        assert process.poll() is None, f"{command[0]} did not start"
        yield
    finally:
        process.terminate()
        process.wait(PATIENCE)

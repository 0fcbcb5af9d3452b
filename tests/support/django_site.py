"""A new Django project with its stock middleware, a few views and its development server."""

import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from .proxy import PATIENCE, free_port, until

PASSWORD = "only for this test"

_SETTINGS = """
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1"]
MIDDLEWARE.insert(2, "django.middleware.locale.LocaleMiddleware")
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
"""
_URLS = '''
from django.contrib import messages
from django.contrib.auth.models import Group
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template import RequestContext, Template
from django.urls import include

PAGE = """{% load i18n %}<!doctype html><title>Allotment</title><a href="/contact/">Contact</a>
<p>Hello, {{ user.username|default:"stranger" }}. {% translate "Monday" %}.
{% for message in messages %}<p>{{ message }}{% endfor %}{% for club in clubs %}<li>{{ club }}{% endfor %}"""
FORM = """<form method="post">{% csrf_token %}<input name="club"></form>"""


def page(request, slug=""):
    return HttpResponse(Template(PAGE).render(RequestContext(request, {"clubs": Group.objects.all()})))


def contact(request):
    if request.method == "GET":
        return HttpResponse(Template(FORM).render(RequestContext(request)))
    Group.objects.create(name=request.POST["club"])
    messages.success(request, "Your club was added.")
    return redirect(request.POST["next"])


urlpatterns += [
    path("i18n/", include("django.conf.urls.i18n")),
    path("contact/", contact),
    path("", page),
    path("<slug:slug>/", page),
]
'''


@contextmanager
def django_site(folder):
    """Its one user is "editor"."""
    subprocess.run([sys.executable, "-m", "django", "startproject", "allotment", folder], check=True)
    for name, text in (("settings.py", _SETTINGS), ("urls.py", _URLS)):
        with (folder / "allotment" / name).open("a") as file:
            file.write(text)
    manage, port = [sys.executable, folder / "manage.py"], free_port()
    environment = os.environ | {"DJANGO_SUPERUSER_PASSWORD": PASSWORD, "PYTHONUNBUFFERED": "1"}
    for command in ("migrate", "createsuperuser --noinput --username editor --email editor@site.example"):
        subprocess.run([*manage, *command.split()], check=True, capture_output=True, env=environment)
    log = folder / "log"
    with log.open("w") as output:
        command = [*manage, "runserver", "--noreload", f"127.0.0.1:{port}"]
        server = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        until(lambda: server.poll() is not None or "Quit the server" in log.read_text())
        assert server.poll() is None, log.read_text()
        yield SimpleNamespace(origin_url=f"http://127.0.0.1:{port}", database=folder / "db.sqlite3")
    finally:
        server.terminate()
        server.wait(PATIENCE)

"""The system's Chromium, driven by Playwright and kept off the network."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from .needs import program

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium(profile, **options):
    """A browser context with its profile in that folder. `options` are Playwright's, such as `viewport`.

    The profile is a lasting one, as a visitor's is: an incognito window prefetches differently.
    """
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            profile, executable_path=path, args=_FLAGS, **options
        )
        context.set_default_timeout(60_000)
        try:
            yield context
        finally:
            context.close()

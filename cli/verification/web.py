"""HTTP to a forwarded port."""

import requests

REQUEST_SECONDS = 60


def loopback_session() -> requests.Session:
    """It ignores proxy settings and .netrc, which would send a token elsewhere or replace it."""
    session = requests.Session()
    session.trust_env = False
    return session

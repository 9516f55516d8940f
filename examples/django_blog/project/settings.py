import os
from pathlib import Path

# Browsers load the tag from here too. The SDK reads its key from TIDINGS_API_KEY.
TIDINGS_URL = os.environ.get("TIDINGS_URL", "http://127.0.0.1:8700").rstrip("/")

DEBUG = True
SECRET_KEY = "for-development-only"
ROOT_URLCONF = "project.urls"
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "home"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "blog"]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.contrib.auth.context_processors.auth",
                "blog.context_processors.tidings_url",
            ]
        },
    }
]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(__file__).parent.parent / "db.sqlite3",
        # The relay writes to this file too, so a transaction waits for the lock at its start.
        "OPTIONS": {"transaction_mode": "IMMEDIATE"},
    }
}

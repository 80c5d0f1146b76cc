from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "data"

SECRET_KEY = "only for tests"
ALLOWED_HOSTS = ["testserver"]
ROOT_URLCONF = "shop.views"
INSTALLED_APPS = ["shop"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA / "shop.db",
                         "ATOMIC_REQUESTS": True}}
EMAIL_HOST = "127.0.0.1"

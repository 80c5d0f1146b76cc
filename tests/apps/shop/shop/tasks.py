import csv
import itertools
import json
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from django.core import mail
from PIL import Image

from jobmill import PermanentError, RetryAfter, job, task

from .models import Customer


@task(retries=5)
def welcome(customer_id, port):
    customer = Customer.objects.get(pk=customer_id)
    mail.send_mail(f"Welcome, {customer.name}", "Hello", "shop@localhost", [customer.email],
                   connection=mail.get_connection(port=port))


@task(timeout=60)
def thumbnails(path, widths):
    with Image.open(path) as image:
        for done, width in enumerate(widths, 1):
            small = image.resize((width, width * image.height // image.width))
            small.save(Path(path).with_suffix(f".{width}.png"))
            job.progress(done / len(widths), f"{width} wide")


@task(retries=10, per_key={"ordered": True})
def webhook(url, event):
    try:
        build_opener(ProxyHandler({})).open(Request(url, json.dumps(event).encode()), timeout=30)
    except HTTPError as error:
        if error.code == 429:
            raise RetryAfter(float(error.headers["Retry-After"])) from error
        raise PermanentError(f"{url} answered {error.code}") from error


@task(retries=3, concurrency=1)
def store_rows(rows):
    Customer.objects.bulk_create([Customer(**row) for row in rows], ignore_conflicts=True)
    return len(rows)


@task
def import_customers(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        while chunk := list(itertools.islice(rows, 100)):
            store_rows.spawn(chunk)
    return sum(outcome["value"] for outcome in job.gather())

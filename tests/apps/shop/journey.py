"""Uses the shop through its views, beside a mail sink and a receiver of webhooks on loopback.

Run it in this folder, with a daemon that serves shop.tasks.
`journey.py prepare` makes the database.
"""

import io
import json
import os
import socketserver
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import django
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.test import Client
from PIL import Image

import jobmill

mails = []
hooks = []


class MailSink(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.lower() == b"data\r\n":
                self.wfile.write(b"354 go on\r\n")
                mails.append(b"".join(iter(self.rfile.readline, b".\r\n")))
            self.wfile.write(b"221 bye\r\n" if line.lower() == b"quit\r\n" else b"250 ok\r\n")


class Receiver(BaseHTTPRequestHandler):
    """It turns the first delivery away."""

    def do_POST(self):
        hooks.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(429 if len(hooks) == 1 else 204)
        self.send_header("Retry-After", "0.05")
        self.end_headers()


def serve(server_class, handler):
    server = server_class(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_address[1]


def post(view, **form):
    return jobmill.Client().handle(Client().post("/" + view, form).json()["job"])


def sign_up():
    port = serve(socketserver.TCPServer, MailSink)
    failed = Client(raise_request_exception=False).post(
        "/sign_up", {"email": "none@localhost", "name": "", "port": port})
    assert failed.status_code == 500
    post("sign_up", email="first@localhost", name="First", port=port).result(120)
    assert len(mails) == 1 and b"Subject: Welcome, First" in mails[0]
    assert len(jobmill.Client().call("list", task="welcome")["jobs"]) == 1


def upload():
    picture = io.BytesIO()
    Image.new("RGB", (400, 200), "teal").save(picture, "PNG")
    job = post("upload", file=SimpleUploadedFile("logo.png", picture.getvalue()))
    job.result(120)
    assert job.get()["progress"] == {"fraction": 1, "note": "64 wide"}
    assert Image.open(settings.DATA / "logo.64.png").size == (64, 32)


def order():
    url = f"http://127.0.0.1:{serve(HTTPServer, Receiver)}/"
    for job in [post("order", url=url, n=number) for number in range(3)]:
        job.result(120)
    assert hooks == ["0", "0", "1", "2"]


def import_file():
    from shop.models import Customer

    rows = "".join(f'c{number}@localhost,"Kund, nr {number}"\r\n' for number in range(950))
    file = SimpleUploadedFile("customers.csv", f"email,name\r\n{rows}".encode("utf-8-sig"))
    assert post("import_file", file=file).result(120) == 950
    assert Customer.objects.filter(name__startswith="Kund, nr").count() == 950


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
    django.setup()
    if sys.argv[1:] == ["prepare"]:
        settings.DATA.mkdir(exist_ok=True)
        call_command("migrate", run_syncdb=True, verbosity=0)
    else:
        for step in (sign_up, upload, order, import_file):
            step()
        print("the journey is complete")

from django.conf import settings
from django.http import JsonResponse
from django.urls import path

from . import tasks
from .models import Customer


def sign_up(request):
    customer = Customer.objects.create(email=request.POST["email"], name=request.POST["name"])
    greeting = tasks.welcome.submit_on_commit(customer.pk, int(request.POST["port"]))
    if not customer.name:
        raise ValueError("a customer needs a name")
    return JsonResponse({"job": greeting.request_id})


def save(request):
    target = settings.DATA / request.FILES["file"].name
    target.write_bytes(request.FILES["file"].read())
    return str(target)


def upload(request):
    return JsonResponse({"job": tasks.thumbnails.submit(save(request), [32, 64]).request_id})


def order(request):
    delivery = tasks.webhook.options(key=request.POST["url"])
    return JsonResponse({"job": delivery.submit(request.POST["url"], request.POST["n"]).request_id})


def import_file(request):
    return JsonResponse({"job": tasks.import_customers.submit(save(request)).request_id})


urlpatterns = [path(view.__name__, view) for view in (sign_up, upload, order, import_file)]

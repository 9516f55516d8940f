from django.conf import settings


def tidings_url(request):
    return {"tidings_url": settings.TIDINGS_URL}

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django_htmx.http import HttpResponseClientRefresh

View = Callable[[HttpRequest], HttpResponse]


def reload_on_redirect(view: View) -> View:
    """A poll whose login has expired reloads its page, instead of swapping the login form in."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = view(request)
        if response.status_code == 302 and "HX-Request" in request.headers:
            return HttpResponseClientRefresh()
        return response

    return middleware

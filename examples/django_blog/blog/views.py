from functools import cache

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.forms import modelform_factory
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import Truncator
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from tidings import Outbox, Tidings

from .models import Post

PostForm = modelform_factory(Post, fields=["title", "text"])
outbox = Outbox()


@cache
def tidings():
    return Tidings(settings.TIDINGS_URL, timeout=5, retries=1)


@login_required
def publish(request):
    form = PostForm(request.POST or None, instance=Post(author=request.user))
    if not form.is_valid():
        return render(request, "blog/form.html", {"form": form, "action": "Publish"})
    # Both rows are committed or neither is. `tidings relay` takes it from there.
    with transaction.atomic():
        post = form.save()
        outbox.post(
            connection,
            id=post.pk,
            author=post.author_id,
            title=f"{post.author.username}: {post.title}",
            body=Truncator(post.text).chars(140),
            url=request.build_absolute_uri(post.get_absolute_url()),
        )
    return redirect(post)


@login_required
@require_POST
def follow(request, pk):
    author = get_object_or_404(User, pk=pk)
    # Tidings first: if either step fails, the page still offers the button, and a repeat is harmless.
    tidings().follow(author.pk, request.user.pk)
    request.user.follows.get_or_create(author=author)
    return redirect("home")


@login_required
@require_POST
def unfollow(request, pk):
    author = get_object_or_404(User, pk=pk)
    tidings().unfollow(author.pk, request.user.pk)
    request.user.follows.filter(author=author).delete()
    return redirect("home")


@never_cache
def tidings_token(request):
    if not request.user.is_authenticated:
        return HttpResponse(status=401)
    token = tidings().create_token(request.user.pk)
    return JsonResponse({"token": token.token, "expires_at": token.expires_at})


@login_required
def home(request):
    context = {
        "posts": Post.objects.select_related("author").order_by("-pk")[:20],
        "authors": User.objects.exclude(pk=request.user.pk).order_by("-pk")[:20],
        "followed": set(request.user.follows.values_list("author", flat=True)),
    }
    return render(request, "blog/home.html", context)


def post_detail(request, pk):
    return render(request, "blog/post.html", {"post": get_object_or_404(Post, pk=pk)})


def sign_up(request):
    form = UserCreationForm(request.POST or None)
    if not form.is_valid():
        return render(request, "blog/form.html", {"form": form, "action": "Sign up"})
    login(request, form.save())
    return redirect("home")

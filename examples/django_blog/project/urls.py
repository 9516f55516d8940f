from blog import views
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

urlpatterns = [
    path("", views.home, name="home"),
    path("publish", views.publish, name="publish"),
    path("posts/<int:pk>", views.post_detail, name="post"),
    path("authors/<int:pk>/follow", views.follow, name="follow"),
    path("authors/<int:pk>/unfollow", views.unfollow, name="unfollow"),
    path("tidings-token", views.tidings_token, name="tidings-token"),
    path("sign-up", views.sign_up, name="sign-up"),
    path("sign-in", LoginView.as_view(), name="login"),
    path("sign-out", LogoutView.as_view(), name="logout"),
]

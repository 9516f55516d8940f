from tidings.api.routing import Routes

routes = Routes("ntfy")

"""The recipient's app. Its script, `static/app.js`, calls `/v1/me` as any other client does."""

from tidings.web.app import entrance, shell

routes = [*shell.routes, *entrance.routes]

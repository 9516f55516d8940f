"""Templates, and the layout of their mail."""

from typing import Unpack

from tidings.client.calling import Calling
from tidings.client.models import Page
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.template_models import Definition, Layout, Preview, Scene, Template, TemplateVersion
from tidings.client.wire import given, named, path


class TemplateCalls(Calling):
    @operation
    def set_template(
        self, name: str, *, dry_run: bool = False, **fields: Unpack[Definition]
    ) -> Steps[Template]:
        """Save a template, whole. With `dry_run`, only check it."""
        query = {"dry_run": dry_run or None}
        return self._call(Template, "PUT", path("templates", name), named(fields), query=query)

    @operation
    def get_template(self, name: str, *, version: str | None = None) -> Steps[Template]:
        return self._call(Template, "GET", path("templates", name), query={"version": version})

    @listing
    def templates(self, *, limit: int | None = None) -> Pager[TemplateVersion]:
        """The current version of each, by name."""
        return self._list(Page[TemplateVersion], path("templates"), limit)

    @listing
    def template_versions(self, name: str, *, limit: int | None = None) -> Pager[TemplateVersion]:
        """Newest first."""
        return self._list(Page[TemplateVersion], path("templates", name, "versions"), limit)

    @operation
    def delete_template(self, name: str) -> Steps[None]:
        return self._do("DELETE", path("templates", name))

    @operation
    def preview_template(
        self, template: str | Definition, *, version: str | None = None, **scene: Unpack[Scene]
    ) -> Steps[Preview]:
        """Render a saved template, given its name, or an unsaved one. Nothing is sent."""
        body = {**scene, **given(version=version)}
        if isinstance(template, str):
            return self._call(Preview, "POST", path("templates", template, "preview"), body)
        return self._call(Preview, "POST", path("templates", "preview"), body | {"template": named(template)})

    @operation
    def set_layout(self, html: str, *, dry_run: bool = False) -> Steps[Layout]:
        """Set the HTML around each template's mail, which goes where it has `{{ content }}`."""
        return self._call(Layout, "PUT", path("layout"), {"html": html}, query={"dry_run": dry_run or None})

    @operation
    def get_layout(self) -> Steps[Layout]:
        return self._call(Layout, "GET", path("layout"))

    @operation
    def reset_layout(self) -> Steps[None]:
        return self._do("DELETE", path("layout"))

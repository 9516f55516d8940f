"""Templates: their versions, their variants by channel and locale, and rendering them within bounds."""

from tidings.templates.failures import RenderError

__all__ = ["RenderError"]

"""The Jinja environment of the HTML pages."""

from jinja2 import Environment, PackageLoader, StrictUndefined


def create_template_environment(package: str) -> Environment:
    """Return an environment that escapes every value, over the templates in ``package``'s ``assets``."""
    return Environment(
        loader=PackageLoader(package, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

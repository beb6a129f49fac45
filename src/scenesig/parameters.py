"""scikit-learn's parameter protocol, for dataclasses.

Inheriting it from scikit-learn would cost a second of imports in every command and every worker,
although describing and predicting need none of that library.
"""

from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(eq=False)
class Parameters:
    """Gives a dataclass what `clone`, `Pipeline` and `GridSearchCV` ask of an estimator."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name; with `deep`, also those of nested estimators."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, value in list(settings.items()):
            if deep and isinstance(value, Parameters):
                settings |= {f"{name}__{key}": item for key, item in value.get_params().items()}
        return settings

    def set_params(self, **settings: Any) -> Self:
        """Change settings by name; ``outer__inner`` reaches into a nested estimator."""
        for key, value in sorted(settings.items(), key=lambda item: item[0].count("__")):
            if key not in self.get_params():
                known = ", ".join(self.get_params())
                raise ValueError(f"{type(self).__name__} has no setting {key!r}; it has: {known}")
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self

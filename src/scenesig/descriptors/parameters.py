"""scikit-learn's parameter protocol, for dataclasses.

Inheriting it from scikit-learn would cost a second of imports in every command and every worker,
although describing and predicting need none of that library.
"""

import copy
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self


@dataclass(eq=False)
class Parameters:
    """Gives a dataclass what `clone`, `Pipeline` and `GridSearchCV` ask of an estimator."""

    _kept_by_clone: ClassVar[
        tuple[str, ...]
    ] = ()  # attributes that are neither settings nor learnt

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name; with `deep`, also those of nested estimators."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, nested in self._nested().items() if deep else ():
            settings |= {f"{name}__{key}": value for key, value in nested.get_params().items()}
        return settings

    def set_params(self, **settings: Any) -> Self:
        """Change settings by name; ``outer__inner`` reaches into a nested estimator."""
        for key, value in sorted(settings.items(), key=lambda item: item[0].count("__")):
            if key not in self.get_params():
                known = ", ".join(self.get_params())
                raise ValueError(f"{type(self).__name__} has no setting {key!r}; it has: {known}")
            name, _, inner = key.partition("__")
            if inner:
                self._nested()[name].set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self

    def _nested(self) -> dict[str, "Parameters"]:
        values = self.get_params(deep=False)
        return {name: value for name, value in values.items() if isinstance(value, Parameters)}

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        settings = self.get_params(deep=False)
        twin = type(self)(**{name: clone(value, safe=False) for name, value in settings.items()})
        for name in vars(self).keys() & self._kept_by_clone:
            setattr(twin, name, copy.deepcopy(getattr(self, name)))
        return twin

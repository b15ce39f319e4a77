"""What the models with kernels share."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from sweep.model.axes import Positive
from sweep.model.base import Model
from sweep.model.kernel.functions import Kernel, Matern, UserFunction, kernels


class KernelModel(Model):
    features: Annotated[dict[str, Kernel], BeforeValidator(kernels)] = Field(
        description="Kernels: `laplace`, `gaussian`, `matern-1.5`, `ntk`, `ntk-3`, `polynomial-3`, "
        "`linear`, or a function `k(X, Y)`."
    )
    bandwidth: Positive = Field(default=1.0, description="The kernel's unit of distance.")

    def feature_settings(self, features: str) -> dict[str, Any]:
        kernel = self.features[features]
        return {"nu": kernel.nu} if isinstance(kernel, Matern) else {}

    def ball_budget(self, features: str) -> float:
        """A user's function has no ball arithmetic."""
        return 0.0 if isinstance(self.features[features], UserFunction) else self.precision_budget

"""The functions of the table as methods: `x.exp()` is `exp(x)`.

NumPy comes to us by its two protocols, at the end of the class. It skips them for a plain array of
objects, as `np.array([a, b])` makes: there, `np.exp` calls each entry's method of the same name.
"""

from typing import Any, Self

from .. import ops
from ..arrays import numpy_module
from ..operation import Op
from . import special


class Methods:
    """A base class for anything that operations can be applied to."""

    __slots__ = ()

    def _unary(self, op: Op) -> Self:
        raise NotImplementedError

    # fmt: off
    def exp(self) -> Self: return self._unary(ops.exp)
    def log(self) -> Self: return self._unary(ops.log)
    def sqrt(self) -> Self: return self._unary(ops.sqrt)
    def sin(self) -> Self: return self._unary(ops.sin)
    def cos(self) -> Self: return self._unary(ops.cos)
    def tan(self) -> Self: return self._unary(ops.tan)
    def tanh(self) -> Self: return self._unary(ops.tanh)
    def atan(self) -> Self: return self._unary(ops.atan)
    def sigmoid(self) -> Self: return self._unary(ops.sigmoid)
    def relu(self) -> Self: return self._unary(ops.relu)
    def leaky_relu(self) -> Self: return self._unary(ops.leaky_relu)

    def asin(self) -> Self: return self._unary(special.asin)
    def acos(self) -> Self: return self._unary(special.acos)
    def sinh(self) -> Self: return self._unary(special.sinh)
    def cosh(self) -> Self: return self._unary(special.cosh)
    def asinh(self) -> Self: return self._unary(special.asinh)
    def acosh(self) -> Self: return self._unary(special.acosh)
    def atanh(self) -> Self: return self._unary(special.atanh)
    def expm1(self) -> Self: return self._unary(special.expm1)
    def log1p(self) -> Self: return self._unary(ops.log1p)
    def log2(self) -> Self: return self._unary(special.log2)
    def log10(self) -> Self: return self._unary(special.log10)
    def erf(self) -> Self: return self._unary(special.erf)
    def erfc(self) -> Self: return self._unary(special.erfc)
    def lgamma(self) -> Self: return self._unary(special.lgamma)
    def softplus(self) -> Self: return self._unary(ops.softplus)
    def gelu(self) -> Self: return self._unary(ops.gelu)

    # NumPy's names
    arcsin, arccos, arctan, arcsinh, arccosh, arctanh = asin, acos, atan, asinh, acosh, atanh

    def fabs(self) -> Self: return self._unary(ops.ABS)
    def conjugate(self) -> Self: return self
    def arctan2(self: Any, x: Any) -> Any: return special.atan2(self, x)
    def hypot(self: Any, other: Any) -> Any: return special.hypot(self, other)
    # fmt: on

    def __array_ufunc__(self, *args: Any, **options: Any) -> Any:
        return numpy_module("dispatch").call_ufunc(self, *args, **options)

    def __array_function__(self, *args: Any) -> Any:
        return numpy_module("dispatch").call_function(self, *args)

"""The arithmetic and the memory traffic of one call of a PyTorch operator, from its inputs as a trace has them."""

import json
import re
from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

Shape = list[int]
Outputs = Mapping[str, Shape | None]
"""The output of a convolution, by the text of its input's and its weight's shapes."""

_PRODUCT = re.compile(
    r"aten::(?:(?P<bias>addmm_?|baddbmm_?|addbmm_?|addmv_?|_addmm_activation)|mm|bmm|mv|_scaled_mm|_int_mm)"
)
_ATTENTION = re.compile(
    r"aten::_scaled_dot_product_(flash|efficient|cudnn)_attention(_for_cpu)?(?P<backward>_backward)?"
)
# Where each has its input, its weight and its output's gradient.
_CONVOLUTIONS = {
    "aten::convolution": (0, 1),
    "aten::convolution_backward": (1, 2, 0),
    "aten::cudnn_convolution_backward": (0, 2, 1),
}
# The backward pass computes the scores again, so it has five products to the forward pass's two.
_ATTENTION_BACKWARD = 2.5


class Cost(NamedTuple):
    flop: float
    numbers: float
    """Read or written, each once."""


def kind_of(name: str) -> str:
    """Empty for an operator that is not counted."""
    if name in _CONVOLUTIONS:
        return "convolution"
    return "matmul" if _PRODUCT.fullmatch(name) else "attention" if _ATTENTION.fullmatch(name) else ""


def outputs_of(calls: list[tuple[str, str]]) -> Outputs:
    """Traces from before PyTorch 2.1 lack the strides, but a backward pass shows what they gave."""
    outputs: dict[str, Shape | None] = {}
    for name, text in calls:
        if len(places := _CONVOLUTIONS.get(name, ())) == 3 and len(shapes := _listed(text)) > 2:
            data, weight, output = (shapes[place] for place in places)
            outputs[f"{data}{weight}"] = output if outputs.get(f"{data}{weight}", output) == output else None
    return outputs


def cost(name: str, shapes: str, values: str, outputs: Outputs) -> Cost | None:
    """None where the trace does not say enough."""
    try:
        if product := _PRODUCT.fullmatch(name):
            return _product(_listed(shapes), bool(product["bias"]))
        if attention := _ATTENTION.fullmatch(name):
            return _attention(_listed(shapes), _listed(values), bool(attention["backward"]))
        return _convolution([_listed(shapes)[place] for place in _CONVOLUTIONS[name]], _listed(values), outputs)
    except (LookupError, TypeError, ValueError, ArithmeticError):
        return None


def _listed(text: str) -> list[Any]:
    try:
        return list(json.loads(text))
    except (ValueError, TypeError):
        return []


def _product(shapes: list[Shape], has_bias: bool) -> Cost:
    left, right = shapes[has_bias : has_bias + 2]
    result = prod(left[:-1]) * (right[-1] if len(right) > 1 else 1)
    bias = prod(shapes[0]) if has_bias else 0
    return Cost(result * (2 * left[-1] + has_bias), prod(left) + prod(right) + result + bias)


def _attention(shapes: list[Shape], values: list[str], backward: bool) -> Cost:
    (batch, heads, queries, width), key, value = shapes[backward : backward + 3]
    # In every variant the dropout is the first number with a point, and the next truth value says if it is causal.
    dropout = [bool(re.fullmatch(r"\d\.\d*(e-\d+)?", text)) for text in values].index(True)
    pairs = float(queries * key[2])
    if [text for text in values[dropout:] if text in ("True", "False")][0] == "True":  # noqa: RUF015
        pairs -= min(queries, key[2]) ** 2 / 2
    numbers = batch * heads * queries * (width + value[3]) + prod(key) + prod(value)
    flop = 2 * batch * heads * pairs * (width + value[3])
    return Cost(_ATTENTION_BACKWARD * flop, 2 * numbers) if backward else Cost(flop, numbers)


def _convolution(shapes: list[Shape], values: list[str], outputs: Outputs) -> Cost | None:
    data, weight, *gradient = shapes
    lists = [json.loads(text.lower()) for text in values if text.startswith("[")]
    transposed, output = "True" in values, gradient[0] if gradient else outputs.get(f"{data}{weight}")
    if values and not gradient:
        stride, padding, dilation, extra = (own * (len(data) - 2) for own in lists[:4])
        sides = [
            (size - 1) * step - 2 * pad + gap * (kernel - 1) + more + 1
            if transposed
            else (size + 2 * pad - gap * (kernel - 1) - 1) // step + 1
            for size, kernel, step, pad, gap, more in zip(
                data[2:], weight[2:], stride, padding, dilation, extra, strict=False
            )
        ]
        output = [data[0], weight[1] * int(values[8]) if transposed else weight[0], *sides]
    if not output:
        return None
    if not values:
        transposed = prod(output[2:]) > prod(data[2:])
    # The gradients of the input and of the weight each take as much as the forward pass.
    passes = (sum(lists[-1][:2]) if values else 2) if gradient else 1
    flop = 2 * data[0] * prod((data if transposed else output)[2:]) * prod(weight)
    return Cost(passes * flop, passes * (prod(data) + prod(weight) + prod(output)))

import jaxassoc
from jaxassoc import fir
from tests.devices.calls.common import ADAM, signal
from tests.devices.calls.filters import fir_net

CALLS = {
    "check_grad": lambda key, x: (
        jaxassoc.check_grad(
            fir.temporal_backprop, fir.apply, fir_net(key, x), signal(x), signal(x)
        ).ok
    ),
    "squared_error": lambda key, x: jaxassoc.squared_error(x, 2 * x),
    "train": lambda key, x: jaxassoc.train(
        fir.temporal_backprop, fir_net(key, x), signal(x), signal(x), ADAM, 3
    ),
}

EXEMPT = {"load": "reads a file", "save": "writes a file"}

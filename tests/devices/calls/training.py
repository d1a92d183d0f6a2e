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
    "cross_entropy": lambda key, x: jaxassoc.cross_entropy(x, x.argmin(-1)),
    "pad": lambda key, x: jaxassoc.pad([x, x[:2]])[:, :2],
    "sequence_cross_entropy": lambda key, x: jaxassoc.sequence_cross_entropy(x, x[0].argmin()),
    "squared_error": lambda key, x: jaxassoc.squared_error(x, 2 * x),
    "train": lambda key, x: jaxassoc.train(
        fir.temporal_backprop, fir_net(key, x), signal(x), signal(x), ADAM, 3
    ),
}

EXEMPT = {"load": "reads a file", "save": "writes a file"}

import optax

ADAM = optax.adam(0.01)


def signal(x):
    return x.reshape(-1, 2)[:20]


def network_calls(module, make, rule, rates):
    """The functions that the three kinds of network have in common."""

    def call(function):
        return lambda key, x: function(make(key, x), signal(x))

    calls = {
        "init": lambda net, s: net,
        "apply": module.apply,
        "initial_state": lambda net, s: module.initial_state(net),
        "step": lambda net, s: module.step(net, module.initial_state(net), s[0]),
        "stream": lambda net, s: module.stream(net, module.initial_state(net), s),
        rule: lambda net, s: getattr(module, rule)(net, s, s),
        "online_state": lambda net, s: module.online_state(net),
        "online_gradient": lambda net, s: module.online_gradient(
            net, module.online_state(net), *s[:2]
        ),
        "online_step": lambda net, s: module.online_step(
            (net, module.online_state(net)), (s[0], s[1]), *rates
        ),
        "train_online": lambda net, s: module.train_online(net, s, s, *rates),
    }
    calls["local_gradients"] = lambda net, s: module.local_gradients(net, s, s)
    prefix = module.__name__.removeprefix("jaxassoc.")
    return {f"{prefix}.{name}": call(function) for name, function in calls.items()}

from jaxassoc._tour.temporal import show


def test_the_tour_beats_its_baselines_and_checks_the_gradient(capsys):
    show()
    lines = capsys.readouterr().out.splitlines()
    network, linear, last_year = (float(line.split()[-2]) for line in lines[2:5])
    assert linear == 0.126
    assert network < linear < last_year
    assert "agrees with jax.grad" in lines[-1]

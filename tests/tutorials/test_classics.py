"""Matt Mazur's step-by-step example (2015), and the backpropagation notes of Stanford's CS231n."""

from support import set_weights, within

from tinygrad_xor import MLP, SGD, fit, half_squared_error, maximum, sigmoid, value_and_grad


def test_mazur():
    model = MLP(2, [2, 2], activation="sigmoid", output="sigmoid")
    set_weights(model, [0.15, 0.2, 0.35, 0.25, 0.3, 0.35, 0.4, 0.45, 0.6, 0.5, 0.55, 0.6])
    x, y = [0.05, 0.1], [0.01, 0.99]
    assert model.predict([x])[0] == within([0.75136507, 0.772928465], 5e-9)

    trained = [w for layer in model.layers for neuron in layer.neurons for w in neuron.w]
    history = fit(model, [x], [y], loss=half_squared_error, optimizer=SGD(trained, 0.5), epochs=1)
    assert history.loss == within([0.298371109], 5e-10)
    hidden = [0.149780716, 0.19956143, 0.24975114, 0.29950229]
    output = [0.35891648, 0.408666186, 0.511301270, 0.561370121]
    assert [w.data for w in trained] == within(hidden + output, 5e-9)
    # The post prints 0.291027924 here, which its own weights do not give.
    assert half_squared_error(model(x), y).data == within(0.2910277737, 5e-11)


def test_cs231n_sigmoid_neuron():
    def neuron(v):
        w0, w1, w2, x0, x1 = v
        return sigmoid(w0 * x0 + w1 * x1 + w2)

    value, gradient = value_and_grad(neuron)([2, -3, -3, -1, -2])
    assert [value, *gradient] == within([0.73, -0.20, -0.39, 0.20, 0.39, -0.59], 0.005)


def test_cs231n_add_multiply_and_max_gates():
    circuit = value_and_grad(lambda v: 2 * (v[0] * v[1] + maximum(v[2], v[3])))
    assert circuit([3, -4, 2, -1]) == (-20, [-8, 6, 2, 0])

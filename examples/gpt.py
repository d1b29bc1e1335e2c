"""A character transformer of about 4,000 parameters, which learns to make up words.

Its design and sizes follow Andrej Karpathy's microgpt. It reads the words of Python's own help
pages, or those of a text file that you name.
"""

import argparse
import random
import re
from pathlib import Path
from pydoc_data.topics import topics

from tinygrad_xor import Embedding, Layer, Module, cross_entropy, dot, fit, log, softmax

LONGEST = 8  # letters in a word. Each length is traced once, so fewer lengths start sooner.


class GPT(Module):
    """From a list of tokens to, at each place, a score for each token that might come next."""

    def __init__(self, tokens, width=16, heads=4, seed=0):
        rng = random.Random(seed)

        def layer(nin, nout, activation="linear"):
            return Layer(nin, nout, activation=activation, bias=False, seed=rng)

        self.token = Embedding(tokens, width, seed=rng)
        self.place = Embedding(LONGEST + 1, width, seed=rng)
        self.query, self.key, self.value, self.mix = (layer(width, width) for _ in range(4))
        self.up, self.down = layer(width, 4 * width, "relu"), layer(4 * width, width)
        self.scores = layer(width, tokens)
        self.head_size = width // heads

    def __call__(self, tokens):
        keys, values, scores = [], [], []  # a place sees only those before it, and itself
        for place, token in enumerate(tokens):
            x = add(self.token(token), self.place(place))
            seen = normalise(x)
            keys.append(self.key(seen))
            values.append(self.value(seen))
            x = add(x, self.mix(self.attend(self.query(seen), keys, values)))
            x = add(x, self.down(self.up(normalise(x))))
            scores.append(self.scores(normalise(x)))
        return scores

    def attend(self, query, keys, values):
        """Each head averages its part of the values, favouring keys that match its query."""
        heard, size = [], self.head_size
        for start in range(0, len(query), size):
            head = slice(start, start + size)
            shares = softmax([dot(query[head], key[head]) / size**0.5 for key in keys])
            heard += [dot(shares, column) for column in zip(*[value[head] for value in values])]
        return heard


def add(xs, ys):
    return [x + y for x, y in zip(xs, ys)]


def normalise(xs):
    scale = (dot(xs, xs) / len(xs) + 1e-5) ** -0.5
    return [x * scale for x in xs]


def surprise(scores, following):
    """The loss of one word: the mean cross-entropy of its next tokens."""
    return sum(map(cross_entropy, scores, following)) / len(following)


def find_words(path=None):
    text = Path(path).read_text(encoding="utf-8") if path else " ".join(topics.values())
    return sorted(set(re.findall(rf"\b[^\W\d_]{{3,{LONGEST}}}\b", text.lower())))


def alphabet(words):
    return [".", *sorted(set("".join(words)))]  # token 0 stands before and after each word


def tokenise(words, letters):
    """Return the inputs and the targets, which are the inputs moved along by one."""
    rows = [[letters.index(letter) for letter in word] for word in words]
    return [[0, *row] for row in rows], [[*row, 0] for row in rows]


def make_up(model, letters, rng, temperature=0.5):
    tokens = [0]
    while len(tokens) <= LONGEST:
        shares = softmax([score.data / temperature for score in model(tokens)[-1]])
        if (token := rng.choices(range(len(letters)), shares)[0]) == 0:
            break
        tokens.append(token)
    return "".join(letters[token] for token in tokens[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="a UTF-8 text to take the words from")
    parser.add_argument("--steps", type=int, default=1000, help="one word each")
    parser.add_argument("--samples", type=int, default=10)
    options, rng = parser.parse_args(), random.Random(0)
    if not (words := find_words(options.file)):
        parser.error(f"{options.file} has no words of 3 to {LONGEST} letters")
    letters = alphabet(words)
    model = GPT(len(letters))
    print(f"{len(words)} words, {len(model.parameters())} parameters")

    xs, ys = tokenise(rng.choices(words, k=options.steps), letters)
    history = fit(model, xs, ys, loss=surprise, lr=0.005, epochs=1, batch_size=1, seed=0)
    print(f"Mean loss {history.loss[0]:.2f}, where guessing gives {log(len(letters)):.2f}")
    print("Words that it made up:", *[make_up(model, letters, rng) for _ in range(options.samples)])

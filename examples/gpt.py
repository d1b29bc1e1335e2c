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

SHORTEST = 3  # letters in a word
LONGEST = 8  # `fit` compiles the model once for each length, so with fewer lengths it starts sooner
BOUNDARY = 0  # the token that stands before and after each word
EPSILON = 1e-5  # keeps `normalise` from dividing by zero


class GPT(Module):
    """From a list of tokens to, at each place, a score for each token that might come next."""

    def __init__(self, vocabulary_size, width=16, heads=4, seed=0):
        rng = random.Random(seed)

        def layer(nin, nout, activation="linear"):
            return Layer(nin, nout, activation=activation, bias=False, seed=rng)

        # Each token, and each place in a word, has a vector of `width` numbers that is learned.
        self.token_embedding = Embedding(vocabulary_size, width, seed=rng)
        self.place_embedding = Embedding(LONGEST + 1, width, seed=rng)

        # Attention lets a place gather from the places before it.
        self.query = layer(width, width)  # what this place looks for
        self.key = layer(width, width)  # what it can be found by
        self.value = layer(width, width)  # what it gives to those that find it
        self.mix_heads = layer(width, width)
        self.head_size = width // heads

        # A network with one hidden layer then works on each place by itself.
        self.expand = layer(width, 4 * width, "relu")
        self.contract = layer(4 * width, width)

        self.score = layer(width, vocabulary_size)

    def __call__(self, tokens):
        keys, values = [], []  # these grow as we go, so a place never sees those after it
        scores = []
        for place, token in enumerate(tokens):
            x = add(self.token_embedding(token), self.place_embedding(place))

            normalised = normalise(x)
            keys.append(self.key(normalised))
            values.append(self.value(normalised))
            gathered = self.attend(self.query(normalised), keys, values)
            x = add(x, self.mix_heads(gathered))  # each block adds to x: a residual connection

            hidden = self.expand(normalise(x))
            x = add(x, self.contract(hidden))

            scores.append(self.score(normalise(x)))
        return scores

    def attend(self, query, keys, values):
        """Each head averages its part of the values, favouring keys that match its query."""
        gathered = []
        for start in range(0, len(query), self.head_size):
            head = slice(start, start + self.head_size)
            # A longer dot product tends to be larger, and the square root makes up for that.
            matches = [dot(query[head], key[head]) / self.head_size**0.5 for key in keys]
            shares = softmax(matches)
            parts = [value[head] for value in values]
            gathered += weighted_sum(shares, parts)
        return gathered


def add(xs, ys):
    return [x + y for x, y in zip(xs, ys)]


def weighted_sum(weights, vectors):
    return [dot(weights, column) for column in zip(*vectors)]


def normalise(xs):
    """Scale a vector so that the mean of its squares is 1. This is known as RMSNorm."""
    mean_square = dot(xs, xs) / len(xs)
    scale = (mean_square + EPSILON) ** -0.5
    return [x * scale for x in xs]


def word_loss(scores, next_tokens):
    """Return the mean cross-entropy of the next token, over the places of one word."""
    losses = [cross_entropy(row, token) for row, token in zip(scores, next_tokens)]
    return sum(losses) / len(losses)


def find_words(path=None):
    """Return the different words of a text file, or of Python's help pages."""
    text = Path(path).read_text(encoding="utf-8") if path else " ".join(topics.values())
    words = re.findall(r"\w+", text.lower())
    return sorted({word for word in words if word.isalpha() and SHORTEST <= len(word) <= LONGEST})


def alphabet(words):
    """Return the letters in use. A letter's token is its index, and "." is that of BOUNDARY."""
    letters = set("".join(words))
    return [".", *sorted(letters)]


def tokenise(words, letters):
    """Return the inputs and the targets. For "cat", they are the tokens of ".cat" and "cat."."""
    rows = [[letters.index(letter) for letter in word] for word in words]
    inputs = [[BOUNDARY, *row] for row in rows]
    targets = [[*row, BOUNDARY] for row in rows]
    return inputs, targets


def make_up_word(model, letters, rng, temperature=0.5):
    """Draw one letter after another. A temperature below 1 favours the likelier letters."""
    tokens = [BOUNDARY]
    for _ in range(LONGEST):
        scores = model(tokens)[-1]  # at the last place, for the token that comes next
        probabilities = softmax([score.data / temperature for score in scores])
        token = rng.choices(range(len(letters)), weights=probabilities)[0]
        if token == BOUNDARY:
            break
        tokens.append(token)
    return "".join(letters[token] for token in tokens[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="a UTF-8 text to take the words from")
    parser.add_argument("--steps", type=int, default=1000, help="steps of training, one word each")
    parser.add_argument("--samples", type=int, default=10, help="how many words to make up")
    options = parser.parse_args()

    words = find_words(options.file)
    if not words:
        parser.error(f"{options.file} has no words of {SHORTEST} to {LONGEST} letters")
    letters = alphabet(words)
    model = GPT(len(letters))
    print(f"{len(words)} words, {len(model.parameters())} parameters")

    rng = random.Random(0)
    training_words = rng.choices(words, k=options.steps)
    xs, ys = tokenise(training_words, letters)
    history = fit(model, xs, ys, loss=word_loss, lr=0.005, epochs=1, batch_size=1, seed=0)
    guessing_loss = log(len(letters))  # the loss of giving every token the same probability
    print(f"Mean loss {history.loss[0]:.2f}, where guessing gives {guessing_loss:.2f}")

    made_up = [make_up_word(model, letters, rng) for _ in range(options.samples)]
    print("Words that it made up:", *made_up)

"""Gradient checks: hold a claimed gradient against the values of the function itself.

The textbook check compares each claimed slope with (f(x + t) - f(x - t)) / 2t, for a step t and a
tolerance that somebody chose. Any one choice suits some functions, and raises false alarms or
misses errors on others. Ours chooses neither. It goes in five steps.

1. **Make the problem flat** (`flattening.py`, `mixing.py`). x becomes one row of floats. If f has
   many outputs, they are added up with random weights. The gradient of that sum is what a backward
   pass returns when it gets the weights as its upstream gradient, and an error in the slope of any
   output shows in it. If some outputs are far fainter than others, a second sum magnifies them.

2. **Get the claim** (`formulas.py`, `autodiff.py`): a slope for each entry of x, from a formula,
   a backward pass or autodiff. A backward pass is asked with upstreams of both signs and two sizes.

3. **Choose lines to move along** (`entries.py`). All the entries of an array move together, in a
   random direction, so that one measurement tests them all. If it does not confirm the claim, the
   array is halved, and halved again, until the entries at fault stand alone. If x is small, each
   entry moves alone from the start.

4. **Measure the slope along a line** (`slopes.py`), without a look at the claim. Quotients for a
   series of steps are extrapolated to a step of 0, and how far the extrapolations disagree gives
   an error bound. So a measurement reads like one in physics: 0.5403023059 +/- 2e-12.

5. **Judge** (`verdicts.py`). It is a *pass* if claim and measurement agree, and the bound is so
   tight that an error would have shown. It is a *fail* if they are ten bounds apart, and a *kink*
   if the slopes on the left and the right differ. Anything else is *inconclusive*.

`checks.py` runs these steps at one point, and is the place to start reading. `results.py` writes
the report. `precision.py` tells float32 from float64, and `domain_errors.py` tells a point where f
is undefined from a bug in f. `search.py` repeats the check at many points, which `domains.py`
provides, and `strategies.py` makes random functions to check.
"""

#!/usr/bin/env python3
"""Writes the recordings of the manual's pages on fitting. It needs only Python.

examples/swing.csv: a pendulum of 0.62 m, with viscous damping 0.04 and air drag 0.025, is released at
1.3 rad. A camera sees its angle for 12 s, with noise of 0.02 rad, and misses one frame in twenty.

examples/lift.csv: an arm with a payload of 1.2 and a friction of 0.4 is driven by a known torque for 4 s.
Its encoder has noise of 0.002 rad.
"""

import math
import random
from collections.abc import Callable, Iterator
from pathlib import Path

State = tuple[float, float]
# From the time, the angle and the speed.
Acceleration = Callable[[float, float, float], float]

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
STEPS_PER_FRAME = 100


def moved(state: State, slope: State, time: float) -> State:
    return state[0] + time * slope[0], state[1] + time * slope[1]


def runge_kutta(acceleration: Acceleration, time: float, state: State, step: float) -> State:
    slopes = [(state[1], acceleration(time, *state))]
    for share in [0.5, 0.5, 1]:
        stage = moved(state, slopes[-1], share * step)
        slopes.append((stage[1], acceleration(time + share * step, *stage)))
    for slope, weight in zip(slopes, [1, 2, 2, 1], strict=True):
        state = moved(state, slope, weight * step / 6)
    return state


def frames(acceleration: Acceleration, angle: float, rate: int, seconds: int) -> Iterator[State]:
    """The time and the angle in each frame, from rest."""
    state = (angle, 0.0)
    step = 1 / (rate * STEPS_PER_FRAME)
    for frame in range(rate * seconds + 1):
        yield frame / rate, state[0]
        for k in range(STEPS_PER_FRAME):
            state = runge_kutta(acceleration, frame / rate + k * step, state, step)


def swing() -> list[str]:
    def acceleration(_time: float, angle: float, speed: float) -> float:
        return -9.81 / 0.62 * math.sin(angle) - 0.04 * speed - 0.025 * speed * abs(speed)

    noise = random.Random(1)
    lines = ["t,angle"]
    for time, angle in frames(acceleration, 1.3, 30, 12):
        cell = f"{angle + noise.gauss(0, 0.02):.4f}"
        lines.append(f"{time:.4f},{'' if noise.random() < 0.05 else cell}")
    return lines


def lift() -> list[str]:
    def torque(time: float) -> float:
        # Its corners are on samples, so that the file's linear interpolation is exact.
        return 6 * abs((time + 0.5) % 2 - 1) + time - 3

    def acceleration(time: float, angle: float, speed: float) -> float:
        return (torque(time) - 0.4 * speed - (0.6 + 1.2 * 0.5) * 9.81 * math.sin(angle)) / (0.3 + 1.2 * 0.25)

    noise = random.Random(2)
    lines = ["t,torque,angle"]
    for time, angle in frames(acceleration, 0, 50, 4):
        lines.append(f"{time:.2f},{torque(time):.3f},{angle + noise.gauss(0, 0.002):.4f}")
    return lines


if __name__ == "__main__":
    for name, lines in [("swing.csv", swing()), ("lift.csv", lift())]:
        (EXAMPLES / name).write_text("\n".join(lines) + "\n")

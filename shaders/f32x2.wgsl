// Numbers as an unevaluated sum of two f32, the larger first: about 14 digits.
//
// The algorithms are from Joldes, Muller and Popescu, "Tight and rigorous error bounds for basic
// building blocks of double-word arithmetic" (2017). They rest on `two_sum`, `fast_two_sum` and
// `two_product`, which return a rounded result and its exact error. Compilers optimise those errors
// away, so each comes in two versions, and the host uses the first that the device gets right.

alias real = vec2f;

// The same number, in a way that a compiler cannot see through. One operation's result is the next
// one's operand, so values pass through here twice: two ORs merge into one, where two XORs would cancel.
fn opaque(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) | zero);
}

// A float is `significand(x) * 2^(biased(x) - 150)`. Subnormals count as zero.
fn biased(x: f32) -> i32 {
    return (bitcast<i32>(x) >> 23u) & 255;
}

fn significand(x: f32) -> i32 {
    let size = select((bitcast<i32>(x) & 0x7fffff) | 0x800000, 0, biased(x) == 0);
    return select(size, -size, bitcast<i32>(x) < 0);
}

// `units * 2^(exponent - 150)`, or zero where that unit is not a normal number.
fn from_units(units: i32, exponent: i32) -> f32 {
    return f32(units) * bitcast<f32>(clamp(exponent - 23, 0, 254) << 23u);
}

fn pair_add(a: real, b: real) -> real {
    let high = two_sum(a.x, b.x);
    let low = two_sum(a.y, b.y);
    let partial = fast_two_sum(high.x, high.y + low.x);
    return fast_two_sum(partial.x, partial.y + low.y);
}

fn pair_sub(a: real, b: real) -> real {
    return pair_add(a, -b);
}

fn pair_mul(a: real, b: real) -> real {
    let high = two_product(a.x, b.x);
    return fast_two_sum(high.x, high.y + (a.x * b.y + a.y * b.x));
}

// Its error is relative to the terms rather than to the sum, as the product's own error already is.
fn pair_fma(a: real, b: real, c: real) -> real {
    let product = two_product(a.x, b.x);
    let high = two_sum(product.x, c.x);
    return two_sum(high.x, high.y + (c.y + (product.y + (a.x * b.y + a.y * b.x))));
}

// WGSL's quotient may be 2.5 units off, so it is corrected twice.
fn pair_div(a: real, b: real) -> real {
    let first = opaque(a.x / b.x);
    let rest = pair_fma(real(-first, 0.0), b, a);
    let second = opaque(rest.x / b.x);
    let third = pair_fma(real(-second, 0.0), b, rest).x / b.x;
    let high = fast_two_sum(first, second);
    return fast_two_sum(high.x, high.y + third);
}

fn pair_sqrt(a: real) -> real {
    let guess = opaque(sqrt(a.x));
    let slope = 0.5 / guess;
    let root = fast_two_sum(guess, pair_fma(real(-guess, 0.0), real(guess, 0.0), a).x * slope);
    let better = fast_two_sum(root.x, root.y + pair_fma(-root, root, a).x * slope);
    return select(better, a, a.x == 0.0);
}

fn pair_less(a: real, b: real) -> bool {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}

fn pair_less_equal(a: real, b: real) -> bool {
    return a.x < b.x || (a.x == b.x && a.y <= b.y);
}

fn pair_equal(a: real, b: real) -> bool {
    return a.x == b.x && a.y == b.y;
}

fn pair_abs(a: real) -> real {
    return select(a, -a, a.x < 0.0);
}

fn pair_sign(a: real) -> real {
    return real(sign(a.x), 0.0);
}

fn pair_min(a: real, b: real) -> real {
    return select(a, b, pair_less(b, a));
}

fn pair_max(a: real, b: real) -> real {
    return select(a, b, pair_less(a, b));
}

fn pair_floor(a: real) -> real {
    let high = floor(a.x);
    return fast_two_sum(high, select(0.0, floor(a.y), high == a.x));
}

// Near a tie, either neighbour.
fn pair_round(a: real) -> real {
    let high = round(a.x);
    return fast_two_sum(high, select(0.0, round(a.y), high == a.x));
}

fn pair_from_int(i: i32) -> real {
    return fast_two_sum(f32(i & ~255), f32(i & 255));
}

fn pair_to_int(a: real) -> i32 {
    return i32(a.x) + i32(a.y);
}

fn not_a_number() -> real {
    return real(quiet_nan(), 0.0);
}

fn is_finite(a: real) -> bool {
    return finite_f32(a.x) && finite_f32(a.y);
}

fn negate_if_odd(a: real, whole: real) -> real {
    let halves = 0.5 * whole;
    return select(a, -a, (floor(halves.x) != halves.x) != (floor(halves.y) != halves.y));
}

fn power_of_two(whole: real) -> real {
    return real(bitcast<f32>((i32(whole.x) + 127) << 23u), 0.0);
}

fn binary_exponent(a: real) -> real {
    return real(f32(biased(a.x) - 127), 0.0);
}

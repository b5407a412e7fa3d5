// What f64 kernels need beyond WGSL's operators. Nothing here needs 64-bit integers.

alias real = f64;

// The same number, in a way that a compiler cannot see through.
fn opaque(x: real) -> real {
    return select(x, 0.0lf, zero != 0u);
}

fn not_a_number() -> real {
    return f64(quiet_nan());
}

// Zero times a finite number is zero, and times any other is NaN. A comparison would not do: a
// compiler that assumes there is no NaN may turn it round, or make a `min` of it.
fn is_finite(x: real) -> bool {
    return finite_f32(f32(x * f64(zero)));
}

fn negate_if_odd(x: real, whole: real) -> real {
    let half = 0.5lf * whole;
    return select(x, -x, floor(half) != half);
}

// Built from f32 powers, because `ldexp` and `frexp` on f64 need 64-bit integers in places.
fn power_of_two(whole: real) -> real {
    let sixteenths = i32(whole) >> 4u;
    let root = f64(bitcast<f32>((sixteenths + 127) << 23u));
    let square = root * root;
    let fourth = square * square;
    let eighth = fourth * fourth;
    return eighth * (eighth * f64(1u << u32(i32(whole) & 15)));
}

// Halving the exponent's range four times brings the number within that of f32.
fn binary_exponent(x: real) -> real {
    var scaled = x;
    var exponent = 0.0lf;
    bring_nearer_one(&scaled, &exponent, 512.0lf, 1.3407807929942597e154lf);
    bring_nearer_one(&scaled, &exponent, 256.0lf, 1.157920892373162e77lf);
    bring_nearer_one(&scaled, &exponent, 128.0lf, 3.402823669209385e38lf);
    bring_nearer_one(&scaled, &exponent, 64.0lf, 1.8446744073709552e19lf);
    return exponent + f64((bitcast<i32>(f32(scaled)) >> 23u) - 127);
}

fn bring_nearer_one(x: ptr<function, real>, exponent: ptr<function, real>, bits: real, power: real) {
    let is_large = *x >= power;
    let is_small = *x < 1.0lf / power;
    *exponent += select(select(0.0lf, -bits, is_small), bits, is_large);
    *x *= select(select(1.0lf, power, is_small), 1.0lf / power, is_large);
}

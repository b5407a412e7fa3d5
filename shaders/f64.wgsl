// What f64 kernels need beyond WGSL's operators. Nothing here needs 64-bit integers.

alias real = f64;

fn not_a_number() -> real {
    return f64(quiet_nan());
}

// The clamp keeps large numbers finite in f32; selecting, unlike `min`, lets NaN through.
fn is_finite(x: real) -> bool {
    let size = abs(x);
    return size < 1.7e308lf && finite_f32(f32(select(size, 1.0lf, size > 1.0lf)));
}

fn negate_if_odd(x: real, whole: real) -> real {
    let half = 0.5lf * whole;
    return select(x, -x, floor(half) != half);
}

fn power_of_two(whole: real) -> real {
    return ldexp(1.0lf + f64(dispatch.zero), i32(whole));
}

fn binary_exponent(x: real) -> real {
    return f64(frexp(x).exp - 1);
}

// What f32 kernels need beyond WGSL's operators.

alias real = f32;

// The same number, in a way that a compiler cannot see through.
fn opaque(x: real) -> real {
    return bitcast<f32>(bitcast<u32>(x) ^ zero);
}

fn not_a_number() -> real {
    return quiet_nan();
}

fn is_finite(x: real) -> bool {
    return finite_f32(x);
}

fn negate_if_odd(x: real, whole: real) -> real {
    return bitcast<f32>(bitcast<u32>(x) ^ (u32(i32(whole)) << 31u));
}

fn power_of_two(whole: real) -> real {
    return bitcast<f32>((i32(whole) + 127) << 23u);
}

fn binary_exponent(x: real) -> real {
    return f32((bitcast<i32>(x) >> 23u) - 127);
}

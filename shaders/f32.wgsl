// What f32 kernels need beyond WGSL's operators.

alias real = f32;

// The same number, in a way that a compiler cannot see through.
fn opaque(x: real) -> real {
    return bitcast<f32>(bitcast<u32>(x) | zero);
}

fn not_a_number() -> real {
    return quiet_nan();
}

fn is_finite(x: real) -> bool {
    return finite_f32(x);
}

// Adding 1.5 * 2^23 leaves a whole number of up to 22 bits in the low bits of the sum. That is one
// cheap instruction, where `i32(whole)` is a clamp and a slow conversion.
fn low_bits(whole: real) -> u32 {
    return bitcast<u32>(whole + 12582912.0);
}

fn negate_if_odd(x: real, whole: real) -> real {
    return bitcast<f32>(bitcast<u32>(x) ^ (low_bits(whole) << 31u));
}

fn power_of_two(whole: real) -> real {
    return bitcast<f32>((low_bits(whole) + 127u) << 23u);
}

fn binary_exponent(x: real) -> real {
    return f32((bitcast<i32>(x) >> 23u) - 127);
}

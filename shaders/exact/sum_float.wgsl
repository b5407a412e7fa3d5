// Knuth's and Dekker's sums, with every intermediate hidden from the optimiser.

fn two_sum(first: f32, second: f32) -> vec2f {
    let a = opaque(first);
    let b = opaque(second);
    let sum = opaque(a + b);
    let b_part = opaque(sum - a);
    let a_part = opaque(sum - b_part);
    return vec2f(sum, opaque(opaque(a - a_part) + opaque(b - b_part)));
}

// The first must be the larger, or zero.
fn fast_two_sum(first: f32, second: f32) -> vec2f {
    let b = opaque(second);
    let sum = opaque(first + b);
    return vec2f(sum, opaque(b - opaque(sum - first)));
}

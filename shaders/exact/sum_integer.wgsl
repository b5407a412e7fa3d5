// The error of a sum, found in integers, which no compiler may approximate. In units of the smaller
// operand's last place the error is small, so it survives arithmetic that wraps.

fn two_sum(first: f32, second: f32) -> vec2f {
    let in_order = biased(first) >= biased(second);
    let large = select(second, first, in_order);
    let small = select(first, second, in_order);
    let sum = opaque(opaque(large) + opaque(small));
    let gap = biased(large) - biased(small);
    let rise = biased(sum) - biased(small);
    let units = (significand(large) << u32(min(gap, 31))) + significand(small)
        - (significand(sum) << u32(clamp(rise, 0, 31)));
    // A sum that falls below the smaller operand's exponent is exact.
    let error = select(from_units(units, biased(small)), 0.0, rise < 0);
    return select(vec2f(sum, error), vec2f(large, small), gap > 25 && finite_f32(sum));
}

fn fast_two_sum(first: f32, second: f32) -> vec2f {
    return two_sum(first, second);
}

// The error of a product lies in the low bits of the significands' product, which wrapping keeps.

fn two_product(a: f32, b: f32) -> vec2f {
    let product = opaque(a * b);
    let exponent = biased(a) + biased(b) - 150;
    let rise = u32(clamp(biased(product) - exponent, 0, 31));
    let units = significand(a) * significand(b) - (significand(product) << rise);
    return vec2f(product, from_units(units, exponent));
}

// For devices whose `fma` rounds once.

fn two_product(a: f32, b: f32) -> vec2f {
    let product = opaque(a * b);
    return vec2f(product, opaque(fma(a, b, -product)));
}

// Unsigned integers of 64 and 128 bits as vectors of words, the lowest first, and the parts of an f64's bits.

// By less than 64.
fn shift_left(x: vec2u, shift: u32) -> vec2u {
    let within = shift & 31u;
    let low = x.x << within;
    let high = (x.y << within) | ((x.x >> 1u) >> (31u - within));
    return select(vec2u(low, high), vec2u(0u, low), shift >= 32u);
}

// By less than 64.
fn shift_right(x: vec2u, shift: u32) -> vec2u {
    let within = shift & 31u;
    let high = x.y >> within;
    let low = (x.x >> within) | ((x.y << 1u) << (31u - within));
    return select(vec2u(low, high), vec2u(high, 0u), shift >= 32u);
}

// 63 for zero.
fn leading_zeros(x: vec2u) -> u32 {
    return countLeadingZeros(select(x.y, x.x, x.y == 0u) | 1u) + select(0u, 32u, x.y == 0u);
}

fn less_64(a: vec2u, b: vec2u) -> bool {
    return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

fn add_64(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn subtract_64(a: vec2u, b: vec2u) -> vec2u {
    return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn add_128(a: vec4u, b: vec4u) -> vec4u {
    let low = add_64(a.xy, b.xy);
    return vec4u(low, add_64(add_64(a.zw, b.zw), vec2u(u32(less_64(low, a.xy)), 0u)));
}

fn multiply_32(a: u32, b: u32) -> vec2u {
    let low = (a & 0xffffu) * (b & 0xffffu);
    let across = (a >> 16u) * (b & 0xffffu) + (low >> 16u);
    let back = (a & 0xffffu) * (b >> 16u) + (across & 0xffffu);
    return vec2u(a * b, (a >> 16u) * (b >> 16u) + (across >> 16u) + (back >> 16u));
}

fn multiply_64(a: vec2u, b: vec2u) -> vec4u {
    let outer = vec4u(multiply_32(a.x, b.x), multiply_32(a.y, b.y));
    return add_128(add_128(outer, vec4u(0u, multiply_32(a.x, b.y), 0u)), vec4u(0u, multiply_32(a.y, b.x), 0u));
}

// Biased. A subnormal has the least normal number's.
fn exponent_of(x: vec2u) -> u32 {
    return max((x.y >> 20u) & 0x7ffu, 1u);
}

fn fraction_of(x: vec2u) -> vec2u {
    return vec2u(x.x, x.y & 0xfffffu);
}

// The f64's size is this times `2^(exponent_of(x) - 1075)`.
fn significand_of(x: vec2u) -> vec2u {
    return fraction_of(x) | vec2u(0u, select(0u, 0x100000u, (x.y & 0x7ff00000u) != 0u));
}

// Of an f64's size, which is below 2^32.
fn whole_part(x: vec2u) -> u32 {
    return shift_right(significand_of(x), 1075u - clamp(exponent_of(x), 1012u, 1075u)).x;
}

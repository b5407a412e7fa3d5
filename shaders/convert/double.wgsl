// IEEE 754 binary64 in integer arithmetic, rounded to nearest even, with subnormals.
// So every device gets the host's bits, whether or not it has f64. A condition is 1 or 0.

// The low word, then the high word.
alias binary64 = vec2u;

const SIGN = 0x80000000u;
const INFINITE_HIGH = 0x7ff00000u;
const ZERO = binary64(0u, 0u);
const ONE = binary64(0u, 0x3ff00000u);
const NOT_A_NUMBER = binary64(0u, 0x7ff80000u);

fn has_finite_bits(x: binary64) -> bool {
    return (x.y & INFINITE_HIGH) != INFINITE_HIGH;
}

fn has_nan_bits(x: binary64) -> bool {
    return ((x.y & ~SIGN) | u32(x.x != 0u)) > INFINITE_HIGH;
}

fn has_zero_bits(x: binary64) -> bool {
    return (x.x | (x.y & ~SIGN)) == 0u;
}

fn truth(holds: bool) -> binary64 {
    return binary64(0u, select(0u, ONE.y, holds));
}

// `significand * 2^(exponent - 1085)`. With the leading bit at 62, the exponent is IEEE's biased one.
struct Unpacked {
    significand: vec2u,
    exponent: i32,
}

fn with_leading_bit_at_62(significand: vec2u, exponent: i32) -> Unpacked {
    let shift = leading_zeros(significand) - 1u;
    return Unpacked(shift_left(significand, shift), exponent - i32(shift));
}

fn unpack_double(x: binary64) -> Unpacked {
    return with_leading_bit_at_62(significand_of(x), i32(exponent_of(x)) + 10);
}

// The lowest bit of the result says whether any bit was shifted out. `x` is below 2^63.
fn shift_right_sticky(x: vec2u, wanted: u32) -> vec2u {
    let shift = min(wanted, 63u);
    let kept = shift_right(x, shift);
    return vec2u(kept.x | u32(any(shift_left(kept, shift) != x)), kept.y);
}

// Rounds `significand * 2^(exponent - 1085)`. The significand is below 2^63.
fn pack_double(sign_bit: u32, significand: vec2u, exponent: i32) -> binary64 {
    let normal = with_leading_bit_at_62(significand, exponent);
    let bits = shift_right_sticky(normal.significand, u32(max(1 - normal.exponent, 0)));
    let rounded = shift_right(add_64(bits, vec2u(0x1ffu + ((bits.x >> 10u) & 1u), 0u)), 10u);
    // The leading bit, and any carry out of it, add to the exponent.
    let high = rounded.y + (u32(clamp(normal.exponent, 1, 2047) - 1) << 20u);
    let size = select(binary64(rounded.x, high), binary64(0u, INFINITE_HIGH), high >= INFINITE_HIGH);
    return select(size, ZERO, all(significand == vec2u())) | binary64(0u, sign_bit);
}

fn double_negate(x: binary64) -> binary64 {
    return binary64(x.x, x.y ^ SIGN);
}

fn double_abs(x: binary64) -> binary64 {
    return binary64(x.x, x.y & ~SIGN);
}

fn double_add(a: binary64, b: binary64) -> binary64 {
    let is_b_larger = less_64(double_abs(a), double_abs(b));
    let large = select(a, b, is_b_larger);
    let small = select(b, a, is_b_larger);
    let is_difference = ((a.y ^ b.y) & SIGN) != 0u;
    let first = shift_left(significand_of(large), 9u);
    let second = shift_right_sticky(shift_left(significand_of(small), 9u), exponent_of(large) - exponent_of(small));
    let sum = select(add_64(first, second), subtract_64(first, second), is_difference);
    let sign_bit = select(large.y, a.y & b.y, all(sum == vec2u())) & SIGN;
    let unbounded = select(large, NOT_A_NUMBER, is_difference & !has_finite_bits(small));
    return select(unbounded, pack_double(sign_bit, sum, i32(exponent_of(large)) + 1), has_finite_bits(large));
}

fn double_subtract(a: binary64, b: binary64) -> binary64 {
    return double_add(a, double_negate(b));
}

fn double_multiply(a: binary64, b: binary64) -> binary64 {
    let x = unpack_double(a);
    let y = unpack_double(b);
    let product = multiply_64(x.significand, shift_left(y.significand, 1u));
    let high = vec2u(product.z | u32((product.x | product.y) != 0u), product.w);
    let sign_bit = (a.y ^ b.y) & SIGN;
    let is_undefined = has_nan_bits(a) | has_nan_bits(b) | has_zero_bits(a) | has_zero_bits(b);
    let unbounded = select(binary64(0u, INFINITE_HIGH | sign_bit), NOT_A_NUMBER, is_undefined);
    let bounded = pack_double(sign_bit, high, x.exponent + y.exponent - 1022);
    return select(unbounded, bounded, has_finite_bits(a) & has_finite_bits(b));
}

// Long division, to 56 bits and a sticky one.
fn double_divide(a: binary64, b: binary64) -> binary64 {
    let x = unpack_double(a);
    let y = unpack_double(b);
    var remainder = x.significand;
    var quotient = vec2u();
    for (var bit = 0u; bit < 56u + job.zero; bit++) {
        let fits = !less_64(remainder, y.significand);
        remainder = shift_left(select(remainder, subtract_64(remainder, y.significand), fits), 1u);
        quotient = shift_left(quotient | vec2u(u32(fits), 0u), 1u);
    }
    quotient.x |= u32(any(remainder != vec2u()));
    let sign_bit = (a.y ^ b.y) & SIGN;
    var result = pack_double(sign_bit, quotient, x.exponent - y.exponent + 1029);
    result = select(result, binary64(0u, sign_bit), !has_finite_bits(b));
    result = select(result, binary64(0u, INFINITE_HIGH | sign_bit), !has_finite_bits(a) | has_zero_bits(b));
    let is_indeterminate = (has_zero_bits(a) & has_zero_bits(b)) | !(has_finite_bits(a) | has_finite_bits(b));
    return select(result, NOT_A_NUMBER, is_indeterminate | has_nan_bits(a) | has_nan_bits(b));
}

// Digit by digit, to 56 bits and a sticky one.
fn double_sqrt(a: binary64) -> binary64 {
    let x = unpack_double(a);
    let odd = (x.exponent + 1) & 1;
    var digits = shift_left(x.significand, u32(odd));
    var remainder = vec2u();
    var root = vec2u();
    for (var bit = 0u; bit < 56u + job.zero; bit++) {
        remainder = shift_left(remainder, 2u) | vec2u(digits.y >> 30u, 0u);
        digits = shift_left(digits, 2u);
        let trial = shift_left(root, 1u) | vec2u(1u, 0u);
        let fits = !less_64(remainder, trial);
        remainder = select(remainder, subtract_64(remainder, trial), fits);
        root = shift_left(root | vec2u(u32(fits), 0u), 1u);
    }
    root.x |= u32(any(remainder != vec2u()));
    let bounded = pack_double(0u, root, ((x.exponent - odd - 1085) >> 1u) + 1060);
    let result = select(select(a, bounded, has_finite_bits(a)), NOT_A_NUMBER, (a.y & SIGN) != 0u);
    return select(result, a, has_zero_bits(a));
}

// The bits that stand for less than 1, in a number of size 1 or more.
fn fraction_mask(x: binary64) -> vec2u {
    return shift_right(vec2u(0xffffffffu, 0xfffffu), clamp(exponent_of(x), 1023u, 1075u) - 1023u);
}

fn double_floor(x: binary64) -> binary64 {
    let mask = fraction_mask(x);
    let is_negative = (x.y & SIGN) != 0u;
    let large = add_64(x, select(vec2u(), mask, is_negative)) & ~mask;
    let small = truth(is_negative & !has_zero_bits(x)) | binary64(0u, x.y & SIGN);
    return select(large, small, exponent_of(x) < 1023u);
}

// Halves go away from zero.
fn double_round(x: binary64) -> binary64 {
    let mask = fraction_mask(x);
    let large = add_64(x, mask ^ shift_right(mask, 1u)) & ~mask;
    let small = truth(exponent_of(x) == 1022u) | binary64(0u, x.y & SIGN);
    return select(large, small, exponent_of(x) < 1023u);
}

// An unsigned integer that orders numbers as they are ordered, with both zeros alike.
fn order_key(x: binary64) -> vec2u {
    let middle = vec2u(0u, SIGN);
    return select(middle | x, subtract_64(middle, double_abs(x)), (x.y & SIGN) != 0u);
}

fn are_ordered(a: binary64, b: binary64) -> bool {
    return !(has_nan_bits(a) | has_nan_bits(b));
}

fn double_less(a: binary64, b: binary64) -> binary64 {
    return truth(are_ordered(a, b) & less_64(order_key(a), order_key(b)));
}

fn double_less_equal(a: binary64, b: binary64) -> binary64 {
    return truth(are_ordered(a, b) & !less_64(order_key(b), order_key(a)));
}

fn double_equal(a: binary64, b: binary64) -> binary64 {
    return truth((all(a == b) & !has_nan_bits(a)) | (has_zero_bits(a) & has_zero_bits(b)));
}

fn double_and(a: binary64, b: binary64) -> binary64 {
    return truth(!has_zero_bits(a) & !has_zero_bits(b));
}

fn double_or(a: binary64, b: binary64) -> binary64 {
    return truth(!has_zero_bits(a) | !has_zero_bits(b));
}

fn double_is_finite(x: binary64) -> binary64 {
    return truth(has_finite_bits(x));
}

fn double_select(condition: binary64, where_true: binary64, where_false: binary64) -> binary64 {
    return select(where_true, where_false, has_zero_bits(condition));
}

// `size * 2^power` with a sign. It must be zero or a normal number, and then it is exact.
fn from_scaled_word(sign_bit: u32, size: u32, power: i32) -> binary64 {
    let shift = countLeadingZeros(size | 1u);
    let bits = size << shift;
    let high = (bits >> 11u) + (u32(1053 + power - i32(shift)) << 20u);
    return binary64(bits << 21u, select(high, 0u, size == 0u) | sign_bit);
}

fn from_u32(x: u32) -> binary64 {
    return from_scaled_word(0u, x, 0);
}

fn from_i32(bits: u32) -> binary64 {
    let sign_bit = bits & SIGN;
    return from_scaled_word(sign_bit, select(bits, 0u - bits, sign_bit != 0u), 0);
}

// For a whole number that fits.
fn to_i32(x: binary64) -> u32 {
    return select(whole_part(x), 0u - whole_part(x), (x.y & SIGN) != 0u);
}

fn from_f32(bits: u32) -> binary64 {
    let exponent = (bits >> 23u) & 0xffu;
    let fraction = bits & 0x7fffffu;
    let size = fraction | select(0u, 0x800000u, exponent != 0u);
    let bounded = from_scaled_word(bits & SIGN, size, i32(max(exponent, 1u)) - 150);
    return select(bounded, binary64(fraction, INFINITE_HIGH | (bits & SIGN)), exponent == 0xffu);
}

fn to_f32(x: binary64) -> u32 {
    let exponent = i32(exponent_of(x)) - 896;
    let bits = shift_right_sticky(significand_of(x), 27u + u32(max(1 - exponent, 0))).x;
    let rounded = (bits + 1u + ((bits >> 2u) & 1u)) >> 2u;
    let size = min(rounded + (u32(clamp(exponent, 1, 255) - 1) << 23u), 0x7f800000u);
    return select(size, 0x7fc00000u, has_nan_bits(x)) | (x.y & SIGN);
}

fn from_f32x2(parts: vec2u) -> binary64 {
    return double_add(from_f32(parts.x), from_f32(parts.y));
}

// The nearest f32, and the nearest f32 to what that leaves.
fn to_f32x2(x: binary64) -> vec2u {
    let high = to_f32(x);
    let rounded = from_f32(high);
    return vec2u(high, select(0u, to_f32(double_subtract(x, rounded)), has_finite_bits(rounded)));
}

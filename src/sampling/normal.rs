//! The inverse of erfc for many values at once, which is most of the cost of a normal draw.
//!
//! A seed must keep its draws, so each result has the bits that `statrs` gives. Values are sorted by the range that
//! they fall in, and then each range's rational function runs in vector instructions, with no branch.

use statrs::function::erf::erfc_inv;

const BLOCK: usize = 512;
/// Each range's function runs on a whole number of these, so that no scalar loop finishes it.
const LANES: usize = 8;

// The coefficients, in ascending powers, are those of `erf_inv` in Boost.Math (Maddock, 2006).
const CENTRE_NUMERATOR: [f64; 8] = [
    -0.0005087819496582806,
    -0.008368748197417368,
    0.03348066254097446,
    -0.012692614766297404,
    -0.03656379714117627,
    0.02198786811111689,
    0.008226878746769157,
    -0.005387729650712429,
];
const CENTRE_DENOMINATOR: [f64; 10] = [
    1.0,
    -0.9700050433032906,
    -1.5657455823417585,
    1.5622155839842302,
    0.662328840472003,
    -0.7122890234154284,
    -0.05273963823400997,
    0.07952836873415717,
    -0.0023339375937419,
    0.0008862163904564247,
];
const SHOULDER_NUMERATOR: [f64; 9] = [
    -0.20243350835593876,
    0.10526468069939171,
    8.3705032834312,
    17.644729840837403,
    -18.851064805871424,
    -44.6382324441787,
    17.445385985570866,
    21.12946554483405,
    -3.6719225470772936,
];
const SHOULDER_DENOMINATOR: [f64; 9] = [
    1.0,
    6.242641248542475,
    3.971343795334387,
    -28.66081804998,
    -20.14326346804852,
    48.560921310873994,
    10.826866735546016,
    -22.643693341313973,
    1.7211476576120028,
];
const TAIL_NUMERATOR: [f64; 11] = [
    -0.1311027816799519,
    -0.16379404719331705,
    0.11703015634199525,
    0.38707973897260434,
    0.3377855389120359,
    0.14286953440815717,
    0.029015791000532906,
    0.0021455899538880526,
    -6.794655751811263e-07,
    2.8522533178221704e-08,
    -6.81149956853777e-10,
];
const TAIL_DENOMINATOR: [f64; 8] = [
    1.0,
    3.4662540724256723,
    5.381683457070069,
    4.778465929458438,
    2.5930192162362027,
    0.848854343457902,
    0.15226433829533179,
    0.011059242293464892,
];
const CENTRE_OFFSET: f64 = 0.08913147449493408;
const SHOULDER_OFFSET: f64 = 2.249481201171875;
const TAIL_OFFSET: f64 = 0.807220458984375;
/// The tail's function holds down to exp(-9). The few values beyond this are left to `statrs`.
const FAR_TAIL: f64 = 1.25e-4;

#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: &[f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    for k in (0..N - 1).rev() {
        sum = sum * x + coefficients[k];
    }
    sum
}

/// The values of a block that fall in one range, and their positions.
struct Group {
    values: [f64; BLOCK],
    positions: [u16; BLOCK],
    logarithms: [f64; BLOCK],
    count: usize,
}

impl Group {
    #[inline(always)]
    fn take_logarithms(&mut self) {
        for (logarithm, value) in self.logarithms.iter_mut().zip(&self.values[..self.count]) {
            *logarithm = value.ln();
        }
    }

    /// Replaces each value by a function of it and its logarithm.
    #[inline(always)]
    fn apply(&mut self, function: impl Fn(f64, f64) -> f64) {
        let vectors =
            self.values.as_chunks_mut::<LANES>().0.iter_mut().zip(self.logarithms.as_chunks::<LANES>().0);
        for (values, logarithms) in vectors.take(self.count.div_ceil(LANES)) {
            for lane in 0..LANES {
                values[lane] = function(values[lane], logarithms[lane]);
            }
        }
    }
}

#[inline(always)]
fn invert_block(block: &mut [f64], groups: &mut [Group; 4]) {
    // erfc is odd about 1, so only the distance from the nearer end matters.
    let mut distances = [0.0; BLOCK];
    let mut ranges = [0u8; BLOCK];
    for ((q, range), &x) in distances.iter_mut().zip(&mut ranges).zip(&*block) {
        *q = if 2.0 - x < x { 2.0 - x } else { x };
        *range = u8::from(1.0 - *q > 0.5) + u8::from(*q < 0.25) + u8::from(*q < FAR_TAIL);
    }
    // Each group's count is a field of this word, so that no count waits for memory.
    let mut counts = 0u64;
    for (position, (&q, &range)) in distances.iter().zip(&ranges[..block.len()]).enumerate() {
        let range = usize::from(range % 4);
        let slot = (counts >> (16 * range)) as usize % BLOCK;
        groups[range].values[slot] = q;
        groups[range].positions[slot] = position as u16;
        counts += 1 << (16 * range);
    }
    for (range, group) in groups.iter_mut().enumerate() {
        group.count = usize::from((counts >> (16 * range)) as u16);
    }
    let [centre, shoulder, tail, far_tail] = groups;
    centre.apply(
        #[inline(always)]
        |q, _| {
            let p = 1.0 - q;
            let scale = p * (p + 10.0);
            scale * CENTRE_OFFSET
                + scale * (polynomial(p, &CENTRE_NUMERATOR) / polynomial(p, &CENTRE_DENOMINATOR))
        },
    );
    shoulder.take_logarithms();
    shoulder.apply(
        #[inline(always)]
        |q, logarithm| {
            let ratio =
                polynomial(q - 0.25, &SHOULDER_NUMERATOR) / polynomial(q - 0.25, &SHOULDER_DENOMINATOR);
            (-2.0 * logarithm).sqrt() / (SHOULDER_OFFSET + ratio)
        },
    );
    tail.take_logarithms();
    tail.apply(
        #[inline(always)]
        |_, logarithm| {
            let root = (-logarithm).sqrt();
            let ratio =
                polynomial(root - 1.125, &TAIL_NUMERATOR) / polynomial(root - 1.125, &TAIL_DENOMINATOR);
            TAIL_OFFSET * root + ratio * root
        },
    );
    for q in &mut far_tail.values[..far_tail.count] {
        *q = erfc_inv(*q);
    }
    for group in groups {
        for (&size, &position) in group.values[..group.count].iter().zip(&group.positions) {
            let x = &mut block[usize::from(position)];
            *x = size.copysign(1.0 - *x);
        }
    }
}

struct Inversion<'a>(&'a mut [f64]);

impl pulp::WithSimd for Inversion<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let mut groups = [(); 4].map(|()| Group {
            values: [0.0; BLOCK],
            positions: [0; BLOCK],
            logarithms: [0.0; BLOCK],
            count: 0,
        });
        for block in self.0.chunks_mut(BLOCK) {
            invert_block(block, &mut groups);
        }
    }
}

/// Replaces each value, from 0 to 2, by the number whose erfc it is.
pub fn invert_erfc(values: &mut [f64]) {
    pulp::Arch::new().dispatch(Inversion(values));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_result_has_the_bits_of_statrs() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut values: Vec<f64> = (0..300_000).map(|_| 2.0 * random.f64()).collect();
        values.extend((0..3000).map(|_| (-20.0 * random.f64()).exp()).flat_map(|q| [q, 2.0 - q]));
        for edge in [0.25, 0.5, 1.0, 1.5, 1.75, FAR_TAIL, 1e-300f64] {
            values.extend([edge.next_down().next_down(), edge.next_down(), edge, edge.next_up()]);
        }
        values.extend([0.0, 2.0]);
        values.extend([0.9; 2 * BLOCK]);
        let mut inverses = values.clone();
        invert_erfc(&mut inverses);
        for (value, inverse) in values.into_iter().zip(inverses) {
            assert_eq!(inverse.to_bits(), erfc_inv(value).to_bits(), "{value}");
        }
    }
}

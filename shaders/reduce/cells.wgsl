// Sums each run of trajectories that share a cell and a class. The columns are the cell, the class and the value.
//
// `work` holds the number of runs, and from word 8 on each run: its cell, class and count, and then either a
// reproducible sum's top place and four digits or, for one trajectory, a zero and the value.

const RUN_WORDS = 8u;
const DIGIT_BITS = 18u;

struct Sum {
    top: u32,
    digits: vec4i,
}

fn sum_of(value: vec2u) -> Sum {
    let lowest_bit = exponent_of(value) - 1u;
    let top = (lowest_bit + 52u) / DIGIT_BITS;
    // The place of the significand's lowest bit within the four digits.
    let offset = lowest_bit + 3u * DIGIT_BITS - top * DIGIT_BITS;
    let bits = significand_of(value);
    let words = vec4u(
        shift_right(bits, 3u * DIGIT_BITS - offset).x,
        shift_right(bits, 2u * DIGIT_BITS - offset).x,
        shift_right(shift_left(bits, 1u), DIGIT_BITS + 1u - offset).x,
        bits.x << offset,
    );
    let digits = vec4i(words & vec4u((1u << DIGIT_BITS) - 1u));
    return Sum(top, select(digits, vec4i() - digits, value.y >> 31u != 0u));
}

// The digits of a sum whose top place is raised by this much.
fn raised(digits: vec4i, places: u32) -> vec4i {
    let by_one = select(digits, vec4i(0, digits.xyz), (places & 1u) != 0u);
    return select(select(by_one, vec4i(0, 0, by_one.xy), (places & 2u) != 0u), vec4i(), places > 3u);
}

@compute @workgroup_size(64)
fn gather_cells(@builtin(global_invocation_id) id: vec3u) {
    let end = min((id.x + 1u) * TILE, job.count);
    var count = 0u;
    // Not a `Sum`: naga gives every struct offsets, which Vulkan forbids in a function's variables.
    var top = 0u;
    var digits = vec4i();
    for (var row = id.x * TILE; row < end; row++) {
        let cell = value_at(0u, row);
        let kind = value_at(1u, row);
        let value = value_at(2u, row);
        let more = sum_of(value);
        let new_top = max(top, more.top);
        digits = raised(digits, new_top - top) + raised(more.digits, new_top - more.top);
        top = new_top;
        count += 1u;
        let next = min(row + 1u, end - 1u);
        if (next == row) | any(value_at(0u, next) != cell) | any(value_at(1u, next) != kind) {
            let run = RUN_WORDS * (1u + atomicAdd(&work[0], 1u));
            let words = select(bitcast<vec4u>(digits), vec4u(value, 0u, 0u), count == 1u);
            atomicStore(&work[run], whole_part(cell));
            atomicStore(&work[run + 1u], whole_part(kind));
            atomicStore(&work[run + 2u], count);
            atomicStore(&work[run + 3u], top);
            atomicStore(&work[run + 4u], words.x);
            atomicStore(&work[run + 5u], words.y);
            atomicStore(&work[run + 6u], words.z);
            atomicStore(&work[run + 7u], words.w);
            count = 0u;
            top = 0u;
            digits = vec4i();
        }
    }
}

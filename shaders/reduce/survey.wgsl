// Exact totals of each column's fractions, by octave: by the twelve bits of sign and exponent.

const OCTAVES = 4096u;
// The words of `work` before the tables. The second counts the invocations of `refine_extremes`.
const HEADER = 64u;
const REFINED = 1u;

// The words of an octave's record. An extreme is the top 32 bits of a fraction and its low 20, and
// the least is stored as its complement, so that zero is the start for both.
const COUNT = 0u;
const LEAST_TOP = 1u;
const GREATEST_TOP = 2u;
const LEAST_LOW = 3u;
const GREATEST_LOW = 4u;
const USED = 5u;
const SUM = 7u;
const SQUARES = 11u;
const RECORD_WORDS = 16u;

struct Totals {
    count: u32,
    least_top: u32,
    greatest_top: u32,
    used: vec2u,
    sum: vec4u,
    squares: vec4u,
}

// Workgroups take turns among the copies, so that fewer wait for one word.
fn record_of(copy: u32, column: u32, octave: u32) -> u32 {
    return HEADER + ((copy * job.sketches + column) * OCTAVES + octave) * RECORD_WORDS;
}

fn top_of(fraction: vec2u) -> u32 {
    return shift_right(fraction, 20u).x;
}

fn add_to_record(record: u32, totals: Totals) {
    atomicAdd(&work[record + COUNT], totals.count);
    atomicMax(&work[record + LEAST_TOP], totals.least_top);
    atomicMax(&work[record + GREATEST_TOP], totals.greatest_top);
    atomicOr(&work[record + USED], totals.used.x);
    atomicOr(&work[record + USED + 1u], totals.used.y);
    add_to_total(record + SUM, totals.sum);
    add_to_total(record + SQUARES, totals.squares);
}

@compute @workgroup_size(64)
fn survey(@builtin(global_invocation_id) id: vec3u) {
    let first = first_strided_row(id.x);
    let end = min(first + 64u * TILE, job.count);
    // Not a `Totals`: naga gives every struct offsets, which Vulkan forbids in a function's variables.
    var count = 0u;
    var tops = vec2u();
    var used = vec2u();
    var sum = vec2u();
    var squares = vec4u();
    var value = value_at(id.y, min(first, job.count - 1u));
    for (var row = first; row < end; row += 64u) {
        let octave = value.y >> 20u;
        let fraction = fraction_of(value);
        count += 1u;
        tops = max(tops, vec2u(~top_of(fraction), top_of(fraction)));
        used |= fraction;
        sum = add_64(sum, fraction);
        squares = add_128(squares, multiply_64(fraction, fraction));
        value = value_at(id.y, min(row + 64u, job.count - 1u));
        if (row + 64u >= end) | (value.y >> 20u != octave) {
            let totals = Totals(count, tops.x, tops.y, used, vec4u(sum, 0u, 0u), squares);
            add_to_record(record_of((id.x >> 6u) % job.copies, id.y, octave), totals);
            count = 0u;
            tops = vec2u();
            used = vec2u();
            sum = vec2u();
            squares = vec4u();
        }
    }
}

fn word_at(place: u32) -> u32 {
    return atomicLoad(&work[place]);
}

fn total_at(place: u32) -> vec4u {
    return vec4u(word_at(place), word_at(place + 1u), word_at(place + 2u), word_at(place + 3u));
}

// Adds the other copies to the first, with an invocation for each octave and copy.
@compute @workgroup_size(64)
fn fold_copies(@builtin(global_invocation_id) id: vec3u) {
    let record = record_of(id.z + 1u, id.y, id.x);
    if word_at(record + COUNT) > 0u {
        let totals = Totals(
            word_at(record + COUNT),
            word_at(record + LEAST_TOP),
            word_at(record + GREATEST_TOP),
            vec2u(word_at(record + USED), word_at(record + USED + 1u)),
            total_at(record + SUM),
            total_at(record + SQUARES),
        );
        add_to_record(record_of(0u, id.y, id.x), totals);
    }
}

// Finds the low bits of the extremes. There is no atomic of 64 bits to do it in one pass.
@compute @workgroup_size(64)
fn refine_extremes(@builtin(global_invocation_id) id: vec3u) {
    let first = first_strided_row(id.x);
    let end = min(first + 64u * TILE, job.count);
    var seen = 0u;
    var previous = vec2u();
    for (var row = first; row < end; row += 64u) {
        let value = value_at(id.y, row);
        if (seen == 0u) | any(value != previous) {
            let record = record_of(0u, id.y, value.y >> 20u);
            let top = top_of(fraction_of(value));
            if ~top == word_at(record + LEAST_TOP) {
                atomicMax(&work[record + LEAST_LOW], ~value.x & 0xfffffu);
            }
            if top == word_at(record + GREATEST_TOP) {
                atomicMax(&work[record + GREATEST_LOW], value.x & 0xfffffu);
            }
        }
        previous = value;
        seen += 1u;
    }
    atomicAdd(&work[REFINED], seen);
}

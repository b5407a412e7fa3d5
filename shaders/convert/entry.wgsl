// One invocation converts one trajectory: its index to its fields, or its fields to its result columns.

struct Job {
    // The length of a row of fields.
    trajectories: u32,
    // The lanes to convert.
    first: u32,
    count: u32,
    // The runs of consecutive indices that the lanes hold.
    runs: u32,
    // Always zero, but no compiler can know that. It keeps long loops from being unrolled.
    zero: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
// The kernel's fields, as plain words.
@group(0) @binding(1) var<storage, read_write> reals: array<u32>;
@group(0) @binding(2) var<storage, read_write> ints: array<u32>;
// Where each list begins; then each run's first lane; then a window for each run and span.
@group(0) @binding(3) var<storage, read_write> places: array<u32>;
@group(0) @binding(4) var<storage, read_write> lists: array<vec2u>;
@group(0) @binding(5) var<storage, read_write> columns: array<vec2u>;
// The first word counts the lanes that were converted.
@group(0) @binding(6) var<storage, read_write> receipt: array<atomic<u32>>;

// The words of a window, which is the digits that a run passes through. Counts stop at 2^32 - 1.
// The lanes before the digit first changes, and between later changes.
const HEAD = 0u;
const STRIDE = 1u;
// The changes until the window repeats, and until the digit comes round to zero.
const PERIOD = 2u;
const TAIL = 3u;
// The first digit, as an f64.
const FIRST_DIGIT = 4u;
// The position of its entry in each list of the span.
const FIRST_ENTRY = 6u;
const WINDOW_WORDS = 7u;

var<private> lane: u32;
var<private> run: u32;

fn find_run() -> u32 {
    var found = 0u;
    for (var candidates = job.runs; candidates > 1u; candidates -= candidates >> 1u) {
        let middle = found + (candidates >> 1u);
        found = select(found, middle, places[LISTS + middle] <= lane);
    }
    return found;
}

fn window(span: u32, word: u32) -> u32 {
    return places[LISTS + job.runs + (run * SPANS + span) * WINDOW_WORDS + word];
}

// The lane's position in its run's window.
fn position_in(span: u32) -> u32 {
    let within_run = lane - places[LISTS + run];
    let head = window(span, HEAD);
    return select(1u + (within_run - head) / window(span, STRIDE), 0u, within_run < head) % window(span, PERIOD);
}

fn digit(span: u32, position: u32) -> binary64 {
    let tail = window(span, TAIL);
    let first = binary64(window(span, FIRST_DIGIT), window(span, FIRST_DIGIT + 1u));
    return double_add(select(ZERO, first, position < tail), from_u32(select(position - tail, position, position < tail)));
}

fn listed(list: u32, span: u32, position: u32) -> binary64 {
    return lists[places[list] + window(span, FIRST_ENTRY) + position];
}

fn cell(row: u32) -> u32 {
    return row * job.trajectories + lane;
}

fn real_pair(row: u32) -> vec2u {
    return vec2u(reals[2u * cell(row)], reals[2u * cell(row) + 1u]);
}

fn set_real_pair(row: u32, words: vec2u) {
    reals[2u * cell(row)] = words.x;
    reals[2u * cell(row) + 1u] = words.y;
}

fn set_column(column: u32, value: binary64) {
    columns[column * job.count + lane - job.first] = value;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= job.count {
        return;
    }
    lane = job.first + id.x;
    run = find_run();
    convert();
    atomicAdd(&receipt[0], 1u);
}

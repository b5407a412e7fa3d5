// What the reductions share. They add only integers, so the order of the invocations changes nothing.

struct Job {
    // The length of a column.
    count: u32,
    // The first column to reduce.
    column: u32,
    // How many columns are sketched, and how many copies each has of its table of octaves.
    sketches: u32,
    copies: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
// The bits of f64s.
@group(0) @binding(1) var<storage, read_write> columns: array<vec2u>;
// Zero at the start.
@group(0) @binding(2) var<storage, read_write> work: array<atomic<u32>>;

// An invocation gathers up to this many values before it touches memory that others share.
const TILE = 64u;

fn value_at(column: u32, row: u32) -> vec2u {
    return columns[(job.column + column) * job.count + row];
}

// The first row of an invocation that takes every 64th, so that neighbours read neighbouring words.
fn first_strided_row(invocation: u32) -> u32 {
    return (invocation >> 6u) * (64u * TILE) + (invocation & 63u);
}

// Returns the carry into the next word.
fn add_to_word(place: u32, word: u32, carry: u32) -> u32 {
    let amount = word + carry;
    if amount == 0u {
        return carry;
    }
    return u32(atomicAdd(&work[place], amount) + amount < amount);
}

// Whoever wraps a word round carries into the next, so the total is exact once all have finished.
fn add_to_total(place: u32, amount: vec4u) {
    var carry = add_to_word(place, amount.x, 0u);
    carry = add_to_word(place + 1u, amount.y, carry);
    carry = add_to_word(place + 2u, amount.z, carry);
    carry = add_to_word(place + 3u, amount.w, carry);
}

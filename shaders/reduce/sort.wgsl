// Puts each value where the host's plan for its octave says: in a list, in a bin, or nowhere.

const LISTED = 1u;
const BINNED = 2u;

// For each column and octave: the kind, the place in `work`, the shift, and the low word of the first bin's number.
@group(0) @binding(3) var<storage, read_write> plans: array<vec4u>;

@compute @workgroup_size(64)
fn sort_values(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= job.count {
        return;
    }
    let value = value_at(id.y, id.x);
    let fraction = fraction_of(value);
    let plan = plans[id.y * 4096u + (value.y >> 20u)];
    if plan.x == BINNED {
        atomicAdd(&work[plan.y + (shift_right(fraction, plan.z).x - plan.w)], 1u);
    } else if plan.x == LISTED {
        // A list begins with its length.
        let place = plan.y + 1u + 2u * atomicAdd(&work[plan.y], 1u);
        atomicStore(&work[place], fraction.x);
        atomicStore(&work[place + 1u], fraction.y);
    }
}

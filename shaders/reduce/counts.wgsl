// Counts trajectories by class, and sums their steps. The columns are the class, the steps and the rejected steps.

// The words of `work`. For each class there is its count, then the complement of its first row.
const STEPS = 4u;
const REJECTED = 8u;
const CLASSES = 12u;

@compute @workgroup_size(64)
fn count_classes(@builtin(global_invocation_id) id: vec3u) {
    var steps = vec2u();
    var rejected = vec2u();
    var row = first_strided_row(id.x);
    let end = min(row + 64u * TILE, job.count);
    while row < end {
        let first = row;
        let kind = value_at(0u, row);
        var alike = 0u;
        for (; row < end; row += 64u) {
            if any(value_at(0u, row) != kind) {
                break;
            }
            alike += 1u;
            steps = add_64(steps, vec2u(whole_part(value_at(1u, row)), 0u));
            rejected = add_64(rejected, vec2u(whole_part(value_at(2u, row)), 0u));
        }
        let place = CLASSES + 2u * (whole_part(kind) & 15u);
        atomicAdd(&work[place], alike);
        atomicMax(&work[place + 1u], ~first);
    }
    add_to_total(STEPS, vec4u(steps, 0u, 0u));
    add_to_total(REJECTED, vec4u(rejected, 0u, 0u));
}

// Reads a dispatch's receipts, and lists the lanes that still run for the next one.
// The host needs only the list's header.

@group(0) @binding(0) var<uniform> dispatch: Dispatch;
@group(0) @binding(1) var<storage, read_write> receipts: array<u32>;
@group(0) @binding(2) var<storage, read_write> lanes: array<u32>;
// Its header is zero at the start.
@group(0) @binding(3) var<storage, read_write> next_lanes: array<atomic<u32>>;

// The words of the header.
const RUNNING = 0u;
// The receipts that have this dispatch's serial, and those of them that show a loop cut short.
const FRESH = 1u;
const CUT_SHORT = 2u;
// The sum of the running lanes' progress, over 64.
const PROGRESS = 3u;

// Each invocation takes 64 receipts, so that neighbouring trajectories stay together.
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let first = id.x * 64u;
    let end = min(first + 64u, select(dispatch.trajectories, lanes[RUNNING], dispatch.is_listed != 0u));
    if first >= end {
        return;
    }
    var running = 0u;
    var fresh = 0u;
    var cut_short = 0u;
    var progress = 0u;
    for (var slot = first; slot < end; slot++) {
        let receipt = receipts[slot];
        let done = receipt & 0xfffffu;
        fresh += u32(receipt >> 24u == dispatch.serial);
        cut_short += u32(((receipt >> 20u) & 0xfu) != 3u);
        running += u32(done < ENDED);
        progress += select(0u, done, done < ENDED);
    }
    var place = LANES_HEADER + atomicAdd(&next_lanes[RUNNING], running);
    atomicAdd(&next_lanes[FRESH], fresh);
    atomicAdd(&next_lanes[CUT_SHORT], cut_short);
    atomicAdd(&next_lanes[PROGRESS], progress >> 6u);
    for (var slot = first; slot < end; slot++) {
        if (receipts[slot] & 0xfffffu) < ENDED {
            atomicStore(&next_lanes[place], select(slot, lanes[LANES_HEADER + slot], dispatch.is_listed != 0u));
            place += 1u;
        }
    }
}

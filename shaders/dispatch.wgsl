struct Dispatch {
    trajectories: u32,
    // Whether `lanes` says which of them get an invocation. Otherwise all do.
    is_listed: u32,
    steps: u32,
    // Differs from the previous dispatch's, so that a dispatch that did nothing is noticed.
    serial: u32,
    // Always zero, but no compiler can know that.
    zero: u32,
    // The trajectories whose tables share a buffer.
    bank_size: u32,
}
